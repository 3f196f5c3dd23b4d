import { allFinite, peakOf, rootMeanSquare } from '../../compute/arrays.ts';
import type { Tokenizer } from '../../model/model.ts';
import { GREEDY } from '../../runtime/sampling.ts';
import { rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Trace } from '../../trace/trace.ts';
import { SAMPLING_CAUSES } from '../causes/catalogue.ts';
import { stopTokens } from '../causes/stop-tokens.ts';
import { NON_FINITE_ERROR, type Divergence } from '../result.ts';
import type { CauseText } from '../search/hypothesis.ts';
import { spell } from '../tokens/token-cause.ts';
import { shortfall, type SampledToken, type SamplingHypothesis } from './sampling-cause.ts';

export interface SamplingInput {
  /** Every token, also any that the model has no row for. */
  tokens: number[];
  promptTokens: number;
  metadata: Trace['metadata'];
  /** The candidate's own, else the reference's; null where neither will do. */
  logits: { rows: DenseRecording; own: boolean; relativeSlack: number } | null;
  /** Null where there is no model. */
  model: { vocabSize: number; eosTokenIds: number[] } | null;
  tokenizer: Tokenizer | null;
}

export interface SamplingVerdict {
  compared: boolean;
  divergence: Divergence | null;
  causes: (SamplingHypothesis & { cause: CauseText; divergence: Divergence })[];
  skipped: string[];
}

/** Whether each sampled token follows from its logits by the settings that the runtime claims, and it stopped rightly. */
export function judgeSampling(input: SamplingInput): SamplingVerdict {
  const { tokens, promptTokens, metadata, model, tokenizer } = input;
  const sampled = [...tokens.slice(promptTokens), ...(metadata.nextToken === undefined ? [] : [metadata.nextToken])];
  const spellOne = (token: number): string => (tokenizer ? spell(tokenizer, [token]) : `ID ${token}`);
  const choices = saysHowItSamples(metadata) ? choicesOf(input, sampled) : [];
  const verdict: SamplingVerdict = { compared: choices.length > 0, divergence: null, causes: [], skipped: [] };
  if (!verdict.compared) verdict.skipped.push(`Sampling, since ${whyNotJudged(input, sampled)}.`);

  const claimed = { ...GREEDY, ...metadata.sampling };
  const vocabSize = model?.vocabSize ?? Infinity;
  const wrong = choices.filter((choice) => choice.token >= vocabSize || shortfall(choice, claimed) > 0);
  if (wrong.length > 0) {
    const [first] = wrong;
    const size = rootMeanSquare(first.logits);
    const gap = Math.max(shortfall(first, claimed), 0) + first.slack;
    const error = first.token >= vocabSize ? 1 : Math.min(gap / size, NON_FINITE_ERROR);
    const divergence = atSampling(first.index, error, first.slack / size);
    const site = { choices, wrong, claimed, ownLogits: input.logits?.own ?? false, vocabSize, spell: spellOne };
    verdict.divergence = divergence;
    for (const cause of SAMPLING_CAUSES) {
      const hypothesis = cause.propose(site);
      // The causes run from the narrow to the broad, and a broad one fits whatever a narrow one does.
      if (hypothesis) {
        const confirmed = hypothesis.confirmed && verdict.causes.length === 0;
        verdict.causes.push({ ...hypothesis, confirmed, cause, divergence });
      }
      if (verdict.causes[0]?.confirmed) break;
    }
  }

  if (!metadata.stopReason || !model || sampled.length === 0) {
    verdict.skipped.push(`Stop tokens, since ${model ? 'the trace has no stopReason' : 'there is no model'}.`);
    return verdict;
  }
  const stop = stopTokens.propose({
    sampled,
    firstIndex: promptTokens,
    fedCount: tokens.length - promptTokens,
    stopReason: metadata.stopReason,
    eosTokenIds: model.eosTokenIds,
    isSpecial: (token) => tokenizer?.specialIds.has(token) ?? false,
    spell: spellOne,
  });
  if (stop) {
    const divergence = atSampling(stop.index, 1, 0);
    verdict.causes.push({ ...stop, cause: stopTokens, divergence });
    verdict.divergence ??= divergence;
  }
  return verdict;
}

/** Other settings are off where they are left out, but runtimes' default temperatures range from 0 to 1. */
function saysHowItSamples({ sampling }: Trace['metadata']): boolean {
  return sampling?.temperature !== undefined || sampling?.topK === 1;
}

function atSampling(token: number, error: number, allowance: number): Divergence {
  return { boundary: 'sampling', layer: null, token, error, allowance };
}

function choicesOf({ tokens, promptTokens, logits }: SamplingInput, sampled: number[]): SampledToken[] {
  if (!logits) return [];
  return sampled.flatMap((token, step) => {
    const index = promptTokens + step;
    const row = rowOfToken(logits.rows, index - 1);
    // Minus infinity is a masked token; anything else that is not finite leaves no right choice.
    const finite = row?.filter((logit) => logit !== -Infinity);
    if (!row || !finite || !allFinite(finite)) return [];
    const slack = logits.relativeSlack * Math.min(peakOf(finite), 1000);
    return [{ index, token, seen: tokens.slice(0, index), logits: row, slack }];
  });
}

function whyNotJudged({ metadata }: SamplingInput, sampled: number[]): string {
  if (sampled.length === 0) return 'the trace holds no sampled token';
  if (!saysHowItSamples(metadata)) return 'the trace does not say what temperature it sampled at';
  return 'there are no whole, finite logits for the sampled tokens';
}
