import { FaultlineError } from '../errors.ts';
import type { Model, Tokenizer } from '../model/model.ts';
import { advance, type Task } from '../task.ts';
import { compareSettings } from './compare/compare-settings.ts';
import { compareTokenizers } from './compare/compare-tokenizers.ts';
import { compareWeights, foldedNormOffset, type WeightComparison } from './compare/compare-weights.ts';
import type { Finding } from './finding.ts';

export type { WeightError } from './compare/compare-matrix.ts';

export type ModelComparison = WeightComparison;

/** Compares a conversion with its source: settings, weights and tokenizer, in the model's own conventions. */
export async function compareModels(candidate: Model, source: Model, task: Task = {}): Promise<ModelComparison> {
  const folded = await foldedNormOffset(candidate, source);
  const { findings, weights, skipped } = await compareWeights(candidate, source, folded, task);
  findings.unshift(...compareSettings(candidate.spec, source.spec, folded));

  advance(task, { label: 'Comparing tokenizers' });
  const [found, expected] = await Promise.all([loadTokenizer(candidate), loadTokenizer(source)]);
  if (expected instanceof FaultlineError) {
    skipped.push(`The tokenizer, since the source's cannot be read: ${expected.message}`);
  } else if (!(found instanceof FaultlineError)) {
    findings.push(...compareTokenizers(found, expected, candidate.format !== 'rdrr'));
  } else if (found.code.startsWith('unsupported')) {
    skipped.push(`The tokenizer: ${found.message}`);
  } else {
    findings.push({ code: 'tokenizer-mismatch', severity: 'error', message: found.message });
  }
  const tokens = expected instanceof FaultlineError ? Infinity : expected.size;
  findings.push(...compareVocabularyRows(candidate, source, tokens));
  return { findings, weights, skipped };
}

async function loadTokenizer(model: Model): Promise<Tokenizer | FaultlineError> {
  try {
    return await model.tokenizer();
  } catch (error) {
    if (error instanceof FaultlineError) return error;
    throw error;
  }
}

/** Rows past the last token are padding, which converters add and remove. */
function compareVocabularyRows(candidate: Model, source: Model, tokens: number): Finding[] {
  const [found, expected] = [candidate.spec.vocabSize, source.spec.vocabSize];
  if (found === expected) return [];
  const base = { code: 'setting-mismatch', setting: 'vocabSize' } as const;
  const sizes = `vocabSize is ${found}, but ${expected} in the source.`;
  if (found < Math.min(expected, tokens)) {
    return [{ ...base, severity: 'error', message: `${sizes} The rows of real tokens were dropped: convert again.` }];
  }
  return [{ ...base, severity: 'info', message: `${sizes} Only padding differs: have the runtime never sample it.` }];
}
