// Whether a server takes the likeliest token when told to, and stops where it should.
import { joinRows, peakOf } from '../../compute/arrays.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { GREEDY } from '../../runtime/sampling.ts';
import { DEFAULT_PENALTIES } from '../causes/repetition-penalty.ts';
import { stopTokens } from '../causes/stop-tokens.ts';
import { judgeSampling, type SamplingInput, type SamplingVerdict } from '../sampling/judge-sampling.ts';
import { shortfall } from '../sampling/sampling-cause.ts';
import { spell } from '../tokens/token-cause.ts';
import type { Measured } from './meter.ts';
import { fewestWrongChoices, offsetOf } from './misfit.ts';
import { isScored, type CheckId, type Passage, type Row } from './passage.ts';
import type { ServerTraits } from './server.ts';

interface ChoiceSetting {
  reference: Model;
  tokenizer: Tokenizer;
  traits: ServerTraits;
  /** The repetition penalty in the reference's generation_config.json. */
  sourcePenalty?: number;
  /** In nats: how far the reference's logits can be from the server's. Null where they are not known to agree. */
  slack: number | null;
}

export interface ChoicesVerdict extends SamplingVerdict {
  /** The passage that is wrong. */
  check: CheckId | null;
  hasJudgedDefaults: boolean;
  warnings: string[];
}

/** In nats. A penalty scales a logit, whose size we know only from the reference. */
const OWN_SLACK = 0.05;
const USUAL_PENALTIES = [...DEFAULT_PENALTIES, 1.5, 2];
/** The slack is wide so that no choice of a correct server is outside it. Nearly all are within this share of it. */
const STRICT_SHARE = 0.5;

export function judgeChoices(measured: Measured[], setting: ChoiceSetting): ChoicesVerdict {
  const warnings: string[] = [];
  let hasJudgedDefaults = false;
  const isAtDefaults = ({ passage }: Measured): number => Number(passage.check === 'defaults');
  for (const one of measured.toSorted((a, b) => isAtDefaults(a) - isAtDefaults(b))) {
    const { check } = one.passage;
    const verdict = neverStops(one, setting) ?? judgeWith(1, one, setting);
    hasJudgedDefaults ||= check === 'defaults' && verdict.compared;
    if (!verdict.divergence || isIdleGuess(verdict, one, measured, setting)) continue;
    const known = [setting.sourcePenalty, setting.traits.documentedPenalty].filter((penalty) => penalty !== undefined);
    const usual =
      check === 'defaults' ? known.find((penalty) => !judgeWith(penalty, one, setting).divergence) : undefined;
    if (usual === undefined) return { ...verdict, skipped: [], check, hasJudgedDefaults, warnings };
    const origin = usual === setting.sourcePenalty ? "the source's generation_config.json" : 'its documentation';
    warnings.push(`Unless told otherwise, the server applies a repetition penalty of ${usual}, as ${origin} says.`);
  }
  return {
    compared: measured.length > 0,
    divergence: null,
    causes: [],
    skipped: [],
    check: null,
    hasJudgedDefaults,
    warnings,
  };
}

/**
 * A penalty that was read off the reference's logits fits many a short answer of a faulty model too. So it counts only
 * where it accounts for every answer that was asked for in the same way, and the model for the rest.
 */
function isIdleGuess(
  { causes: [first] }: SamplingVerdict,
  one: Measured,
  all: Measured[],
  setting: ChoiceSetting,
): boolean {
  const fitted = first?.patch.inference?.sampling?.repetitionPenalty;
  if (fitted === undefined || setting.slack === null || hasOwnLogits(one.passage, setting.traits)) return false;
  const texts = all.filter(({ passage }) => passage.check !== 'defaults' && !isScored(passage));
  const penalties = one.passage.check === 'defaults' ? [1] : [fitted, ...USUAL_PENALTIES];
  const slack = STRICT_SHARE * setting.slack;
  return !penalties.some((penalty) => explainsChoices(texts, penalty, slack));
}

function explainsChoices(texts: Measured[], repetitionPenalty: number, slack: number): boolean {
  const isWrong = texts.flatMap(({ passage: { rows, tokens }, whole }) =>
    rows.map(({ at, chosen }, row) => {
      const choice = { index: at + 1, token: chosen, seen: tokens.slice(0, at + 1), logits: whole[row], slack };
      return shortfall(choice, { ...GREEDY, repetitionPenalty }) > 0;
    }),
  );
  return isWrong.filter(Boolean).length < fewestWrongChoices(isWrong.length);
}

function judgeWith(repetitionPenalty: number, one: Measured, setting: ChoiceSetting): SamplingVerdict {
  const { tokens, promptTokens, lastToken, stop, check } = one.passage;
  const { reference, tokenizer } = setting;
  const endsUnseen = stop === 'eos' && lastToken !== undefined && !isWhatEndedIt(lastToken, one.passage, setting);
  const logits = logitsOf(one, setting);
  const verdict = judgeSampling({
    tokens: endsUnseen ? [...tokens, lastToken] : tokens,
    promptTokens,
    metadata: {
      sampling: { temperature: 0, repetitionPenalty },
      nextToken: endsUnseen ? undefined : lastToken,
      stopReason: stop,
    },
    logits,
    model: reference.spec,
    tokenizer,
  });
  if (logits?.own && check !== 'defaults') return verdict;
  // The temperature was set, so at the defaults a sampler's mistake is some penalty that we have no patch for.
  const causes = verdict.causes.map((cause) => ({
    ...cause,
    confirmed: cause.confirmed && cause.cause.id !== 'sampler',
  }));
  // By the reference's logits, a choice that no penalty explains is the model's fault, and is judged as that.
  const sure = logits?.own ? causes : causes.filter(({ confirmed }) => confirmed);
  return { ...verdict, causes: sure, divergence: logits?.own ? verdict.divergence : (sure[0]?.divergence ?? null) };
}

/** OpenAI's routes may leave the stop token out, and say "stop" of a stop string too. */
function isWhatEndedIt(token: number, { hasIds }: Passage, { reference, tokenizer, traits }: ChoiceSetting): boolean {
  if (reference.spec.eosTokenIds.includes(token)) return true;
  return traits.listsStopToken && (hasIds || tokenizer.specialIds.has(token));
}

/** Whether the server lists its logits as they were before its sampler. */
function hasOwnLogits(passage: Passage, traits: ServerTraits): boolean {
  return isScored(passage) && (traits.hasRawLogprobs || passage.check !== 'defaults');
}

/** The server's own where it has them, else the reference's. */
function logitsOf({ passage, logits, whole }: Measured, { traits, slack }: ChoiceSetting): SamplingInput['logits'] {
  const own = hasOwnLogits(passage, traits);
  const isKnown = (row: Row): boolean => row.at >= passage.promptTokens - 1 && (!own || row.isComplete);
  const kept = [...passage.rows.keys()].filter((index) => isKnown(passage.rows[index]));
  if (kept.length === 0 || (!own && slack === null)) return null;
  const rows = kept.map((index) => (own ? asServed(passage.rows[index], logits[index], whole[index]) : whole[index]));
  const values = joinRows(rows);
  return {
    rows: { kind: 'dense', width: rows[0].length, rows: kept.map((index) => passage.rows[index].at), values },
    own,
    relativeSlack: (own ? OWN_SLACK : (slack as number)) / Math.min(peakOf(values), 1000),
  };
}

/** The reference's row, with the server's values put in, and no other token above those. */
function asServed(row: Row, listed: Float32Array, whole: Float32Array): Float32Array {
  const served = row.logprobs.map((logprob) => logprob - offsetOf(row, listed));
  const least = served[served.length - 1];
  const values = whole.map((logit) => Math.min(logit, least));
  served.forEach((logit, index) => (values[row.ids[index]] = logit));
  return values;
}

/** A server that is set to ignore EOS passes over it, and over no other token. */
function neverStops({ passage }: Measured, { reference, tokenizer }: ChoiceSetting): SamplingVerdict | null {
  const isPassedOver = ({ at, ids, logprobs, chosen }: Row): boolean =>
    at >= passage.promptTokens - 1 && logprobs[0] - (logprobs[ids.indexOf(chosen)] ?? -Infinity) > OWN_SLACK;
  const passed = passage.rows.filter(isPassedOver);
  const isAboutStopping = passed.length > 0 && passed.every(({ ids }) => reference.spec.eosTokenIds.includes(ids[0]));
  if (!isAboutStopping || passage.check === 'defaults') return null;
  const [{ at, ids }] = passed;
  const divergence = { boundary: 'sampling' as const, layer: null, token: at + 1, error: 1, allowance: 0 };
  const explanation = `The server ranks ${spell(tokenizer, ids.slice(0, 1))} first, where the source stops, and takes another token.`;
  const cause = { cause: stopTokens, divergence, confirmed: true, explanation, patch: { model: { eosTokenIds: [] } } };
  return { compared: true, divergence, causes: [cause], skipped: [] };
}
