// Brings a trace from any runtime into the form that the walker takes, or says why it is not of this model.
import { integers } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import { recoverTokens } from '../../importers/recover-tokens.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { allStages } from '../../reference/stages.ts';
import { mostLogitRows } from '../../runtime/capture.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import { keepTokens, transformRows, rowOf } from '../../trace/rows.ts';
import type { Gap, Recording, Trace } from '../../trace/trace.ts';
import { formatSetting, listSome } from '../../wording.ts';
import type { Sequence } from '../judging/evaluator.ts';
import { MASKED_LOGIT } from '../judging/non-finite.ts';
import { differentModel } from './same-model.ts';

export interface FittedTrace {
  /** Only the tokens that the model can run. */
  sequence: Sequence;
  recordings: Map<string, Recording>;
  /** The logits before `sequence.logitRows`, which are too many to replay. */
  earlierLogits: Recording | null;
  skipped: string[];
  setAside: Gap[];
}

export function fitTrace(trace: Trace, tokens: number[], model: Model, tokenizerSize: number): FittedTrace {
  const { vocabSize, maxPositions } = model.spec;
  const skipped: string[] = [];
  const setAside: Gap[] = [];
  const promptTokens = Math.min(trace.metadata.promptTokens ?? tokens.length, tokens.length);
  const unknown = tokens.findIndex((token) => token >= vocabSize);
  const length = Math.min(unknown < 0 ? tokens.length : unknown, maxPositions);
  if (unknown >= 0 && unknown < promptTokens) {
    throw differentModel(model, `its token ${tokens[unknown]} is past the vocabulary of ${formatSetting(vocabSize)}`);
  }
  if (length < tokens.length) {
    const what = `Tokens from ${length} on were not compared: the reference has no row or position for them.`;
    setAside.push({ what, next: `Record a run of at most ${length} tokens.` });
  }

  requireSameShapes(trace, model, tokenizerSize);
  const names = new Set(allStages(model).map((stage) => stage.name));
  const foreign = [...trace.recordings.keys()].filter((name) => !names.has(name));
  if (foreign.length > 0) {
    const what = `${listSome(foreign)} could not be compared: the reference has no such stage.`;
    setAside.push({ what, next: 'If the runtime computes it, that is the fault; if not, leave it out of the trace.' });
  }

  const logits = trace.recordings.get('logits');
  const logitRows = (logits?.rows ?? integers(promptTokens - 1, length - 1)).filter((row) => row < length);
  const judgedRows = logitRows.slice(-mostLogitRows(vocabSize));
  if (judgedRows.length < logitRows.length) {
    skipped.push(`Replaying the logits of tokens before ${judgedRows[0]}, to bound memory.`);
  }

  const recordings = new Map<string, Recording>();
  for (const [name, recording] of trace.recordings) {
    const firstRow = name === 'logits' ? judgedRows[0] : 0;
    const kept = names.has(name) && keepTokens(recording, (token) => token >= firstRow && token < length);
    const fitted = kept && name === 'logits' ? withoutPadding(kept, tokenizerSize, vocabSize) : kept;
    if (fitted && !isEmpty(fitted)) recordings.set(name, fitted);
  }
  const sequence = {
    tokens: tokens.slice(0, length),
    promptTokens: Math.min(promptTokens, length),
    logitRows: judgedRows,
  };
  const earlier = logits && keepTokens(logits, (token) => token < judgedRows[0]);
  const earlierLogits = earlier ? withoutPadding(earlier, tokenizerSize, vocabSize) : null;
  return { sequence, recordings, earlierLogits, skipped, setAside };
}

function isEmpty(recording: Recording): boolean {
  return recording.kind === 'sampled' && recording.samples.length + Object.keys(recording.summary ?? {}).length === 0;
}

/** Logits may have more or less padding than the model; all else must be as wide. */
export function requireSameShapes(trace: Trace, model: Model, tokenizerSize: number): void {
  const widths = new Map(allStages(model).map((stage) => [stage.name, stage.width]));
  for (const [name, { width }] of trace.recordings) {
    const layer = parseStepName(name)?.layer ?? 0;
    if (layer >= model.spec.layerCount) {
      throw differentModel(model, `it has ${name}, and the model has ${model.spec.layerCount} layers`);
    }
    const wanted = widths.get(name) ?? width;
    const fits = name === 'logits' ? width >= Math.min(tokenizerSize, wanted) : width === wanted;
    if (!fits) {
      throw differentModel(
        model,
        `its ${name} is ${formatSetting(width)} wide, and the model's ${formatSetting(wanted)}`,
      );
    }
  }
}

/** Leaves out the logits that the model lacks, and padding that the runtime has rightly masked. */
function withoutPadding(logits: Recording, tokenizerSize: number, vocabSize: number): Recording {
  if (logits.kind === 'sampled') {
    const samples = logits.samples.filter(
      ({ dim, value }) => dim < vocabSize && !(dim >= tokenizerSize && value < MASKED_LOGIT),
    );
    const isWhole = logits.width === vocabSize && samples.length === logits.samples.length;
    return isWhole ? logits : { ...logits, samples, summary: undefined };
  }
  const widest = Math.min(logits.width, vocabSize);
  let width = Math.min(tokenizerSize, widest);
  for (let index = 0; index < logits.rows.length && width < widest; index++) {
    const padding = rowOf(logits, index).subarray(width, widest);
    width += padding.findLastIndex((logit) => !(logit < MASKED_LOGIT)) + 1;
  }
  return width === logits.width ? logits : transformRows(logits, width, (row, old) => row.set(old.subarray(0, width)));
}

interface KnownTokens {
  tokens: number[];
  /** Whether some of the prompt's IDs were taken on trust. */
  assumed: boolean;
  note: string | null;
  setAside: Gap[];
}

/** The trace's tokens. Where it has none, they are read off its embeddings, or else taken from the prompt's IDs. */
export async function tokensOf(
  trace: Trace,
  model: Model,
  tokenizer: Tokenizer | null,
  promptIds: number[] | null,
): Promise<KnownTokens> {
  if (trace.tokens) return { tokens: trace.tokens, assumed: false, note: null, setAside: [] };
  const length = [...trace.recordings.values()].reduce((most, { rows }) => Math.max(most, (rows.at(-1) ?? -1) + 1), 0);
  const promptTokens = trace.metadata.promptTokens ?? length;
  const bos = tokenizer?.bosId ?? null;
  const withBosChanged =
    promptIds && bos !== null ? [[bos, ...promptIds], promptIds[0] === bos ? promptIds.slice(1) : []] : [];
  const likely = [promptIds ?? [], ...withBosChanged].find((ids) => ids.length === promptTokens) ?? [];

  const embeddings = trace.recordings.get('embeddings');
  const recovered = embeddings ? await recoverTokens(model, embeddings, likely) : new Map<number, number>();
  const guesses = integers(0, length - 1).map((index): number | undefined => recovered.get(index) ?? likely[index]);
  const firstUnknown = guesses.indexOf(undefined);
  const tokens = guesses.slice(0, firstUnknown < 0 ? length : firstUnknown) as number[];
  if (tokens.length < Math.max(promptTokens, 1)) {
    const problem = promptIds
      ? `the prompt gives ${promptIds.length} tokens for its ${promptTokens} rows`
      : 'no prompt was given';
    throw new FaultlineError(
      'no-tokens',
      `The trace holds no token IDs, and ${problem}. Give its exact text with --prompt.`,
    );
  }
  const assumed = integers(0, promptTokens - 1).some((index) => !recovered.has(index));
  const source = assumed ? 'taken from the prompt' : 'recovered from its embeddings';
  const unknownRows = {
    what: `Rows from ${tokens.length} on were not compared, as their tokens are unknown.`,
    next: 'Record the token IDs too.',
  };
  const note = `The trace holds no token IDs, so they were ${source}.`;
  return { tokens, assumed, note, setAside: tokens.length < length ? [unknownRows] : [] };
}
