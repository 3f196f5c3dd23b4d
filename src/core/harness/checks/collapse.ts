import type { Tokenizer } from '../../model/model.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { check, skippedCheck, type Check } from '../result.ts';
import { tensorStats } from '../run/tensor-stats.ts';
import type { Generation } from '../surface.ts';

/** Fewer repeats than this are ordinary text: "....", or an indent. */
const SHORTEST_COLLAPSE = 8;
/** Correct models repeat whole phrases under greedy decoding, but not one or two tokens. */
const LONGEST_PERIOD = 2;

type GeneratedText = Pick<Generation, 'tokens' | 'text' | 'stopReason'>;

/** `logits` has a row for each token that was fed; the last ones are those that `output` was sampled from. */
export function checkOutput(output: GeneratedText, logits: DenseRecording, tokenizer: Tokenizer): Check {
  const tokens = output.stopReason === 'eos' ? output.tokens.slice(0, -1) : output.tokens;
  const problem = logitsProblem(logits, output.tokens.length) ?? textProblem(tokens, output.text, tokenizer);
  if (problem) return check('output', false, `The output has collapsed: ${problem}.`);
  if (tokens.length === 0) return skippedCheck('output', 'The model stopped at once. Give a prompt that it continues.');
  return check(
    'output',
    true,
    `The logits are finite, and ${new Set(tokens).size} of ${tokens.length} tokens are distinct.`,
  );
}

function logitsProblem({ values, width, rows }: DenseRecording, sampledRows: number): string | null {
  for (const row of rows.slice(-sampledRows)) {
    const { min, max, nan, infinite } = tensorStats(values.subarray(row * width, (row + 1) * width));
    if (nan + infinite > 0) return `the logits of token ${row} hold NaN or infinity`;
    if (min === max) return `every logit of token ${row} is ${min}`;
  }
  return null;
}

function textProblem(tokens: number[], text: string, tokenizer: Tokenizer): string | null {
  for (let period = 1; period <= LONGEST_PERIOD; period++) {
    const lastBreak = tokens.slice(period).findLastIndex((token, index) => token !== tokens[index]);
    const repeated = tokens.length - lastBreak - 1;
    if (repeated >= SHORTEST_COLLAPSE && repeated > tokens.length / 2) {
      return `its last ${repeated} tokens only repeat ${JSON.stringify(tokenizer.decode(tokens.slice(-period)))}`;
    }
  }
  if (tokens.length < SHORTEST_COLLAPSE) return null;
  if (tokens.every((token) => tokenizer.specialIds.has(token))) return 'it holds nothing but special tokens';
  return /^[\s\uFFFD]*$/.test(text) ? 'it holds no readable text' : null;
}
