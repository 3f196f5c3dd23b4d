import type { Finding } from '../formats/finding.ts';
import type { Model, Tokenizer } from '../model/model.ts';
import type { Task } from '../task.ts';
import { compareSettings } from './compare/compare-settings.ts';
import { compareTokenizersOf, realPiece } from './compare/compare-tokenizers.ts';
import { compareWeights, foldedNormOffset, type Comparison } from './compare/compare-weights.ts';
import { refuseRetrained, refuseUnrelated } from './compare/same-model.ts';

/** Compares a conversion with its source: settings, weights and tokenizer, in the model's own conventions. Another model is refused. */
export async function compareModels(candidate: Model, source: Model, task: Task = {}): Promise<Comparison> {
  const names = { candidate: candidate.name, source: source.name };
  await refuseUnrelated(candidate.weights, source.weights, names);
  const folded = await foldedNormOffset(candidate, source);
  const { findings, weights, skipped, ...adjusted } = await compareWeights(candidate, source, folded, task);
  refuseRetrained(weights, source.weights, names);
  findings.unshift(...compareSettings(candidate.spec, source.spec, folded));

  const tokenizers = await compareTokenizersOf(candidate, source, task);
  const tokens = tokenizers.expected && tokensNeeded(candidate, tokenizers.expected);
  return {
    findings: [...findings, ...tokenizers.findings, ...compareVocabularyRows(candidate, source, tokens)],
    weights,
    ...adjusted,
    skipped: [...skipped, ...tokenizers.skipped],
  };
}

function tokensNeeded({ dialect }: Model, tokenizer: Tokenizer): number {
  let { size } = tokenizer;
  while (size > 0 && realPiece(tokenizer, size - 1) === undefined) size--;
  const endsWithImageToken = tokenizer.piece(size - 1) === '<image_soft_token>';
  return size - (dialect === 'ollama' && endsWithImageToken ? 1 : 0);
}

/** Rows past the last token are padding, which converters add and remove. `tokens` is null where it is unknown. */
function compareVocabularyRows(candidate: Model, source: Model, tokens: number | null): Finding[] {
  const [found, expected] = [candidate.spec.vocabSize, source.spec.vocabSize];
  if (found === expected) return [];
  const base = { code: 'setting-mismatch', setting: 'vocabSize' } as const;
  const sizes = `vocabSize is ${found}, but ${expected} in the source.`;
  if (found < Math.min(expected, tokens ?? Infinity)) {
    const loss =
      tokens === null
        ? "Rows were dropped, and only the source's tokenizer could show that they were padding: put it beside the source."
        : 'The rows of real tokens were dropped: convert again.';
    return [{ ...base, severity: 'error', message: `${sizes} ${loss}` }];
  }
  return [{ ...base, severity: 'info', message: `${sizes} Only padding differs: have the runtime never sample it.` }];
}
