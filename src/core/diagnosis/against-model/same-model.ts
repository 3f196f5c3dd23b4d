// Two models of one shape pass every test of widths. Their embeddings tell them apart: a fault leaves something of the
// right values, and another model's have nothing in common with them.
import { FaultlineError } from '../../errors.ts';
import type { Model } from '../../model/model.ts';
import type { Recording } from '../../trace/trace.ts';
import type { JudgedStage } from '../judging/walk.ts';
import { relativeError } from '../labels.ts';
import { sharedRows } from '../judging/distance.ts';
import type { CandidateFiles } from '../search/hypothesis.ts';

/** The cosine of n unrelated values has a standard deviation of 1 / sqrt(n). */
const UNRELATED_DEVIATIONS = 3;
/** Repeated tokens, and a direction that both tables favour, can add this much. */
const UNRELATED_COSINE = 0.1;

/** A stage with less error than this was computed with the reference's matrix. */
const RECOGNIZED_ERROR = 0.5;
/** Two quantizations of one table, of three bits or more, are no further apart than this. */
const MOST_BETWEEN_QUANTIZATIONS = 0.3;

export function differentModel({ name }: Model, reason: string, candidate = 'The trace'): FaultlineError {
  return new FaultlineError(
    'different-model',
    `${candidate} is not a run of ${name}: ${reason}. The two sides seem to be different models; check which one the runtime loaded.`,
  );
}

function hasUnrelatedEmbeddings([first]: JudgedStage[], recordings: ReadonlyMap<string, Recording>): boolean {
  if (first?.name !== 'embeddings' || !first.pattern || !first.expected) return false;
  let products = 0;
  let actualSquares = 0;
  let wantedSquares = 0;
  let count = 0;
  for (const { actual, wanted } of sharedRows(recordings.get(first.name) as Recording, first.expected)) {
    for (let dim = 0; dim < wanted.length; dim++) {
      products += actual[dim] * wanted[dim];
      actualSquares += actual[dim] ** 2;
      wantedSquares += wanted[dim] ** 2;
    }
    count += wanted.length;
  }
  const cosine = products / Math.sqrt(actualSquares * wantedSquares);
  return Math.abs(cosine) < UNRELATED_COSINE + UNRELATED_DEVIATIONS / Math.sqrt(count);
}

/** A wrong lookup gives unrelated embeddings too, but then the matrices, given those, are the reference's. */
export function refuseAnotherModel(
  model: Model,
  judgedStages: JudgedStage[],
  recordings: ReadonlyMap<string, Recording>,
): void {
  if (!hasUnrelatedEmbeddings(judgedStages, recordings)) return;
  // Without the branches, a layer's output is the nearest that the trace comes to a matrix.
  const hasBranches = judgedStages.some(({ step }) => step === 'ffn_output');
  const steps = hasBranches ? /^(v|attention_output|ffn_output|logits)$/ : /^(v|layer_output|logits)$/;
  const judged = judgedStages.filter(({ step, judgement }) => steps.test(step) && judgement);
  const recognized = judged.filter(({ judgement }) => (judgement?.error ?? 1) < RECOGNIZED_ERROR);
  if (recognized.length > judged.length / 2) return;
  throw differentModel(model, "its embeddings have nothing in common with that model's");
}

/** llama.cpp looks its embeddings up exactly, so where they are slightly off they come from another table. */
export function refuseAnotherQuantization({ model, mismatched }: CandidateFiles, [first]: JudgedStage[]): void {
  if (first?.name !== 'embeddings' || !first.pattern || !first.judgement) return;
  const { error, bound, drift } = first.judgement;
  if (drift || bound > MOST_BETWEEN_QUANTIZATIONS || mismatched.has('embed_tokens.weight')) return;
  throw new FaultlineError(
    'different-model',
    `This run did not load ${model.name}: its embeddings differ from that file's by ${relativeError(error)}, ` +
      "as another quantization's do. Give the file that it loaded with --model.",
  );
}
