// Cuts the first wrong stage of a diagnosis down to the operations and values that show its fault.
import { distanceBetween } from '../diagnosis/judging/distance.ts';
import type { Sequence } from '../diagnosis/judging/evaluator.ts';
import { Replay } from '../diagnosis/judging/replay.ts';
import { noiseModel, withAssumedWeights } from '../diagnosis/judging/runtime-noise.ts';
import type { Cause, DiagnosisResult, StageResult } from '../diagnosis/result.ts';
import { unlessMisfit } from '../diagnosis/search/trial.ts';
import { FaultlineError } from '../errors.ts';
import { valueCount } from '../formats/shape.ts';
import type { TensorToWrite } from '../formats/safetensors/write.ts';
import { isOverVocabulary } from '../model/graph/head.ts';
import type { Model } from '../model/model.ts';
import type { ModelOpener } from '../model/patch/apply-patch.ts';
import { referenceOf } from '../reference/reference.ts';
import type { Stage } from '../reference/stages.ts';
import { denseRecording, type DenseRecording, type Recording, type Trace } from '../trace/trace.ts';
import { formatBytes } from '../wording.ts';
import { chooseValues, type ChosenValues } from './choose-values.ts';
import {
  plainSettings,
  f32Tensor,
  weightParts,
  weightTensor,
  type NamedWindow,
  type ReproducerStep,
  type WeightPart,
} from './steps.ts';
import { reachOf, suspectsBehind, type MistakeReach } from './suspects.ts';
import { covering, lengthOf, unitOf, valuesIn, windowComputed, windowsRead, type TensorWindow } from './window.ts';

export interface FailedRun {
  result: DiagnosisResult;
  /** The stage that was wrong first. */
  wrong: StageResult;
  /** The confirmed cause of that stage. */
  cause: Cause | undefined;
  candidate: Trace & { tokens: number[] };
  /** What the diagnosis expected of that stage. */
  replayed: DenseRecording;
  /** What the stages were replayed with. */
  model: Model;
  openModel: ModelOpener;
}

interface InputPart extends NamedWindow {
  /** Whether these are the runtime's own values, and not computed from earlier ones. */
  isRecorded: boolean;
}

/** The file's `reproducer` metadata. */
export interface ReproducerMetadata {
  inputs: InputPart[];
  steps: ReproducerStep[];
  /** The values that `expected` and `actual` hold. */
  output: NamedWindow;
  tolerance: number;
}

export interface Reproducer {
  description: ReproducerMetadata;
  error: number;
  tensors: TensorToWrite[];
}

/** Fewer values than this would make a matter of chance of their relative error. */
const LEAST_COLUMNS = 8;
/** Every column is kept, for a mistake in their order, only up to this many values in all. */
const SMALL_VALUES = 9e5;
const MOST_VALUES = 2 ** 28;
/** Noise that the diagnosis set a scale apart from is allowed for this many times, as it would have been alone. */
const NOISE_LIMIT = 1.8;

export async function cutReproducer(run: FailedRun): Promise<Reproducer> {
  const { wrong, cause, candidate, model, replayed } = run;
  const actual = candidate.recordings.get(wrong.name) as Recording;
  const reference = referenceOf(model);
  const { replay, recorded } = replayOf(run, actual);
  const patch = cause?.patch.model;
  const patched = patch ? await unlessMisfit(reference.patched(patch, run.openModel), null) : null;
  const suspects = suspectsBehind(reference, patched, wrong.name, (name) => recorded.has(name));
  const expected = await replay.expected(reference, wrong.name, 'walk');

  const values = new Map<string, DenseRecording>();
  const span = await replay.spanValues({ model: reference, name: wrong.name }, (each) => each);
  for (const { stage, inputs, output } of span) {
    const named = [...stage.inputs.map((name, index) => [name, inputs[index]] as const), [stage.name, output] as const];
    for (const [name, data] of named) {
      const whole = denseRecording(data, reference.stage(name).width);
      values.set(name, isOverVocabulary(name) ? { ...whole, rows: replay.sequence.logitRows } : whole);
    }
  }

  const { width } = expected;
  const unit = unitOf(suspects.findLast(({ operation }) => operation !== 'copy') ?? suspects[0]);
  const stage = { actual, expected, replayed, allowance: allowanceOf(run, actual) };
  const chosen = chooseValues(stage, [unit * Math.ceil(LEAST_COLUMNS / unit), width]);
  if (!chosen) throw tooFaint(wrong.name);

  const graph = { suspects, values, replay };
  const reach = reachOf(patch);
  const wide = reach.needsAllColumns ? planFor(graph, { ...chosen, columns: [0, width] }, reach) : null;
  const plan = wide && wide.size <= SMALL_VALUES ? wide : planFor(graph, chosen, reach);
  if (plan.size > MOST_VALUES) throw tooLarge(wrong.name, plan.size);

  const output: NamedWindow = { name: wrong.name, tokens: [chosen.token, chosen.token + 1], columns: chosen.columns };
  const shapeOf = ({ tokens, columns }: TensorWindow): number[] => [lengthOf(tokens), lengthOf(columns)];
  const tensors = [
    f32Tensor('expected', shapeOf(output), chosen.expected),
    f32Tensor('actual', shapeOf(output), chosen.actual),
    ...plan.inputs.map((one) =>
      f32Tensor(one.name, shapeOf(one), valuesIn(values.get(one.name) as DenseRecording, one)),
    ),
  ];
  for (const weight of plan.weights) tensors.push(await weightTensor(weight));
  const description = { inputs: plan.inputs, steps: plan.steps, output, tolerance: chosen.tolerance };
  return { description, error: chosen.error, tensors };
}

/** A replay in plain F32, from what the runtime recorded before the wrong stage. */
function replayOf(
  { result, wrong, candidate, model }: FailedRun,
  actual: Recording,
): { replay: Replay; recorded: Set<string> } {
  const { tokens, recordings, metadata } = candidate;
  const sequence: Sequence = {
    tokens,
    promptTokens: metadata.promptTokens ?? tokens.length,
    logitRows: isOverVocabulary(wrong.name) ? actual.rows : [],
  };
  const plain: Trace = { tokens, recordings: new Map(), metadata: {} };
  const replay = new Replay(sequence, noiseModel(plain, 'f32', withAssumedWeights(model, null)));
  const earlier = result.stages.slice(0, result.stages.indexOf(wrong));
  const trusted = earlier.filter(({ name, status }) => recordings.has(name) && status !== 'faulty-probe');
  for (const { name } of trusted) {
    const recording = recordings.get(name);
    if (recording?.kind === 'dense') replay.anchor(name, recording);
  }
  return { replay, recorded: new Set(trusted.map(({ name }) => name)) };
}

/** A scale has a tolerance of its own, far under the noise that a plain comparison has to allow for. */
function allowanceOf({ wrong, cause, replayed }: FailedRun, actual: Recording): number {
  const distance = wrong.drift && !cause ? (distanceBetween(actual, replayed) ?? 0) : 0;
  const noise = Math.sqrt(Math.max(0, distance ** 2 - (wrong.error ?? 0) ** 2));
  return Math.max(wrong.allowance ?? 0, cause?.proof.allowance ?? 0, NOISE_LIMIT * noise);
}

interface ReplayedSuspects {
  suspects: Stage[];
  /** Of the suspects, and of all that they read. */
  values: ReadonlyMap<string, DenseRecording>;
  replay: Replay;
}

interface CutPlan extends Pick<ReproducerMetadata, 'inputs' | 'steps'> {
  weights: WeightPart[];
  /** How many values the inputs and weights hold. */
  size: number;
}

/** Walks back from the chosen values, and keeps of each tensor what its readers need. */
function planFor(
  { suspects, values, replay }: ReplayedSuspects,
  { token, columns }: ChosenValues,
  reach: MistakeReach,
): CutPlan {
  const { sequence } = replay;
  const tokenCount = sequence.tokens.length;
  const last = suspects[suspects.length - 1];
  // A row of logits is too wide to keep any but one.
  const extent = isOverVocabulary(last.name) ? 'own' : reach.tokens;
  const tokens: TensorWindow['tokens'] = [extent === 'own' ? token : 0, extent === 'all' ? tokenCount : token + 1];
  const wanted = new Map<string, TensorWindow>([[last.name, { tokens, columns }]]);
  const steps: ReproducerStep[] = [];
  const weights = new Map<string, WeightPart>();
  for (const stage of suspects.toReversed()) {
    const own = windowComputed(stage, wanted.get(stage.name) as TensorWindow, tokenCount);
    wanted.delete(stage.name);
    const sources = stage.inputs.map((name) => values.get(name) as DenseRecording);
    const widths = sources.map(({ width }) => width);
    const reads = windowsRead(stage, own, widths, tokenCount).map((one, at) => ({ ...one, name: stage.inputs[at] }));
    for (const { name, ...read } of reads) wanted.set(name, covering(read, wanted.get(name) ?? read));

    const inputs = reads.map((read, index) => valuesIn(sources[index], read));
    // A tied head and the embeddings keep different rows of one table.
    const parts = weightParts(stage, own, inputs, sequence).map((part) =>
      weights.has(part.name) ? { ...part, name: `${part.name} of ${stage.name}` } : part,
    );
    for (const part of parts) weights.set(part.name, part);
    const { name, operation } = stage;
    const settings = plainSettings(stage, own, sequence);
    steps.unshift({ name, ...own, operation, settings, reads, weights: parts.map((part) => part.name) });
  }
  const inputs = [...wanted].map(([name, window]) => ({ name, ...window, isRecorded: replay.isAnchored(name) }));
  const sizes = [
    ...inputs.map((input) => lengthOf(input.tokens) * lengthOf(input.columns)),
    ...weights.values().map(({ shape }) => valueCount(shape)),
  ];
  return { inputs, steps, weights: [...weights.values()], size: sizes.reduce((sum, size) => sum + size, 0) };
}

function tooFaint(name: string): FaultlineError {
  const message =
    `No row of ${name} is far enough from its noise for a plain comparison to show the fault. Record whole ` +
    "tensors, in a higher precision if you can, and give the runtime's own weights with diagnose --model.";
  return new FaultlineError('faint-fault', message);
}

function tooLarge(name: string, values: number): FaultlineError {
  const message =
    `The operations between ${name} and the recordings before it hold ${formatBytes(4 * values)}. ` +
    'Record the steps in between, and diagnose again.';
  return new FaultlineError('too-large', message);
}
