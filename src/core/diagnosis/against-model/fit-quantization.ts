// Quantization that nobody stated has a signature: every kind of product is slightly off, in every layer and token and
// in no one direction, and all else is right. A fault is in one kind of stage, or in some layers or tokens.
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import type { MatmulRounding, Recording } from '../../trace/trace.ts';
import { judgeStage, type StageVerdict } from '../judging/judge.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { Replay } from '../judging/replay.ts';
import type { FittedTrace } from './fit-trace.ts';

export interface FittedQuantization {
  /** The relative error of a typical matrix. */
  typical: number;
  /** The noise to judge by: it covers most matrices, and any rounding of activations that the trace allows. */
  noise: NoiseModel;
  /** Whether so little was recorded that the size was read off the very values that it would excuse. */
  isCircular: boolean;
}

interface QuantizationLimits {
  /** The largest `typical` that may be taken for quantization. */
  mostNoise: number;
  mayRoundActivations: boolean;
  /** Whether some kinds of matrix may be held in a finer type than the rest, so that their products show no error. */
  mayMixTypes: boolean;
}

/** A verdict without its values, of which a survey would hold too many. */
type BareVerdict = Pick<StageVerdict, 'passes' | 'misfit' | 'leastMisfit' | 'independentValues'>;

/** Enough for several layers of a full trace. */
const SURVEYED_STAGES = 60;
/** A correct stage's misfit is under 1. */
const OFF = 1.1;
/** The share of the stages that must agree. The rest may hold a fault. */
const MOST = 0.7;
/** How many times a typical matrix's noise that of most may be. */
const MOST_SPREAD = 1.6;
/**
 * The least share of the products that are off, and of the other stages that are right. BF16 hides 8-bit weights in
 * some products, and a fault may be in many of the others; but a narrow precision leaves none of those right.
 */
const LEAST_SHARE = 0.3;
/** Noise shows in a stage where it makes the whole this many times larger. */
const SHOWING_GROWTH = 2;
/** Under rounding, no row's error is far below the others'. */
const LEAST_ROW_SHARE = 0.05;
/** Activations are not rounded in a way that would give over twice the error that is seen. */
const RULED_OUT_BELOW = 0.5;
const COARSEST_FIRST: MatmulRounding[] = ['int8-tensor', 'int8'];
/** Large enough to stand out from any precision's noise, and small enough to pass through a model unchanged. */
const PROBE_NOISE = 0.01;
/** With fewer independent values than this, a size is chance. */
const FEWEST_VALUES = 16;
/** A table of six bits or more says little of the matrices, which are often coarser. */
const LEAST_TABLE_NOISE = 0.025;

/** Null where the errors of `model`'s stages under `noise` are not those of a quantization. */
export async function fitQuantization(
  model: Reference,
  fitted: FittedTrace,
  noise: NoiseModel,
  limits: QuantizationLimits,
  task: Task,
): Promise<FittedQuantization | null> {
  const survey = new Survey(model, fitted, noise, task);
  const plain = await survey.judge(survey.products, noise);
  const isOff = (_: unknown, index: number): boolean => plain[index].misfit > OFF;
  const off = survey.products.filter(isOff);
  if (off.length === 0 || off.length < LEAST_SHARE * plain.length) return null;
  const others = await survey.judge(survey.others, noise);
  if (others.filter(({ passes }) => passes).length < LEAST_SHARE * others.length) return null;

  const sizes = await survey.sizesOf(off, plain.filter(isOff), noise);
  // A fault only adds to an error, so the smaller half tells the noise.
  const median = sizes[(sizes.length - 1) >> 1];
  const covering = withMoreNoise(noise, Math.min(sizes[Math.floor(MOST * sizes.length)], MOST_SPREAD * median));
  const typical = Math.hypot(median, noise.matrixNoise);
  const covered = typical <= limits.mostNoise ? await survey.judge(survey.products, covering) : [];
  if (covered.filter(isOff).filter(isLikeRounding).length < off.length / 2) return fitTable(survey, noise, limits);
  if (!limits.mayMixTypes && sparesSomeKind(survey.products, plain, covered)) return null;
  const activations = limits.mayRoundActivations ? await coarsestActivations(survey, noise) : null;
  const isCircular = plain.length < 2 || plain.reduce((sum, one) => sum + one.independentValues, 0) < FEWEST_VALUES;
  return { typical, isCircular, noise: activations ? withActivations(covering, activations) : covering };
}

/** Whether the logits follow from the recorded final norm within `noise`, which coarser arithmetic would not leave. */
export async function isHeadRight(
  model: Reference,
  fitted: FittedTrace,
  noise: NoiseModel,
  task: Task,
): Promise<boolean> {
  const head = model.stages().filter(({ name }) => name === 'logits' && fitted.recordings.has(name));
  const [verdict] = await new Survey(model, fitted, noise, task).judge(head, noise);
  return verdict?.passes ?? false;
}

/** A fault in every layer leaves no product to tell the noise by, but embeddings that were quantized with them do. */
async function fitTable(
  survey: Survey,
  noise: NoiseModel,
  { mostNoise }: QuantizationLimits,
): Promise<FittedQuantization | null> {
  const [plain] = await survey.judge(survey.table, noise);
  if (!plain || plain.passes) return null;
  const [size] = await survey.sizesOf(survey.table, [plain], noise);
  const typical = Math.hypot(size, noise.matrixNoise);
  if (!(typical >= LEAST_TABLE_NOISE && typical <= mostNoise)) return null;
  const covering = withMoreNoise(noise, size);
  const [covered] = await survey.judge(survey.table, covering);
  return isLikeRounding(covered) ? { typical, isCircular: false, noise: covering } : null;
}

function isLikeRounding({ passes, misfit, leastMisfit }: BareVerdict): boolean {
  return passes && leastMisfit > LEAST_ROW_SHARE * misfit;
}

/** Whether some kind of product is right, although the fitted noise would have shown in it. */
function sparesSomeKind(stages: Stage[], plain: BareVerdict[], covered: BareVerdict[]): boolean {
  const isSpared = (index: number): boolean =>
    plain[index].misfit <= OFF && covered[index].misfit * SHOWING_GROWTH <= plain[index].misfit;
  const kinds = Map.groupBy(stages.keys(), (index) => stages[index].step);
  return [...kinds.values()].some((kind) => kind.filter(isSpared).length > (1 - MOST) * kind.length);
}

/** The matrix noise that brings a misfit to 1, given the misfit without any and with PROBE_NOISE. Squared noises add. */
function noiseBehind(plain: number, probed: number): number {
  const [explained, withProbe] = [plain ** -2, probed ** -2];
  return withProbe > explained ? PROBE_NOISE * Math.sqrt((1 - explained) / (withProbe - explained)) : Infinity;
}

function withMoreNoise(noise: NoiseModel, share: number): NoiseModel {
  return { ...noise, matrixNoise: Math.hypot(noise.matrixNoise, share) };
}

function withActivations(noise: NoiseModel, activations: MatmulRounding): NoiseModel {
  return { ...noise, products: { ...noise.products, activations } };
}

/** Rounded activations err most where an input has outliers, which no one size of matrix noise would cover. */
async function coarsestActivations(survey: Survey, noise: NoiseModel): Promise<MatmulRounding | null> {
  for (const activations of COARSEST_FIRST) {
    const verdicts = await survey.judge(survey.products, withActivations({ ...noise, matrixNoise: 0 }, activations));
    const ruledOut = verdicts.filter(({ misfit }) => misfit < RULED_OUT_BELOW);
    if (ruledOut.length <= 0.1 * verdicts.length) return activations;
  }
  return null;
}

/** Judges the first recorded stages, each on the candidate's own input, and looks for no cause. */
class Survey {
  /** The stages that hold a matrix product, and the rest. */
  readonly products: Stage[];
  readonly others: Stage[];
  /** The embeddings, where they were recorded. */
  readonly table: Stage[];
  readonly #model: Reference;
  readonly #fitted: FittedTrace;
  readonly #task: Task;

  constructor(model: Reference, fitted: FittedTrace, noise: NoiseModel, task: Task) {
    this.#model = model;
    this.#fitted = fitted;
    this.#task = task;
    const replay = this.#replayWith(noise);
    const recorded = model
      .stages()
      .filter(({ name, step }) => step && step !== 'embeddings' && fitted.recordings.has(name));
    const surveyed = recorded.slice(0, SURVEYED_STAGES);
    const productsIn = ({ name }: Stage): Stage[] =>
      replay
        .span(model, name)
        .filter(({ operation }) => operation === 'linear' || operation === 'experts' || operation === 'module');
    // The head is often left as it is, so only the layers' products count.
    this.products = surveyed.filter((stage) => productsIn(stage).some(({ layer }) => layer !== null));
    this.others = surveyed.filter((stage) => productsIn(stage).length === 0);
    this.table = model.stages().filter(({ name }) => name === 'embeddings' && fitted.recordings.has(name));
  }

  /** The matrix noise that each stage's error would need on top of `noise`, which gave `plain`. The least is first. */
  async sizesOf(stages: Stage[], plain: BareVerdict[], noise: NoiseModel): Promise<number[]> {
    const probed = await this.judge(stages, withMoreNoise(noise, PROBE_NOISE));
    return plain.map(({ misfit }, index) => noiseBehind(misfit, probed[index].misfit)).sort((a, b) => a - b);
  }

  async judge(stages: Stage[], noise: NoiseModel): Promise<BareVerdict[]> {
    const replay = this.#replayWith(noise);
    const verdicts: BareVerdict[] = [];
    for (const [done, { name }] of stages.entries()) {
      advance(this.#task, { label: 'Measuring how the runtime rounds', done, total: stages.length });
      const recording = this.#fitted.recordings.get(name) as Recording;
      const { passes, misfit, leastMisfit, independentValues } = await judgeStage(
        replay,
        this.#model,
        name,
        recording,
        'walk',
      );
      verdicts.push({ passes, misfit, leastMisfit, independentValues });
    }
    return verdicts;
  }

  #replayWith(noise: NoiseModel): Replay {
    const replay = new Replay(this.#fitted.sequence, noise);
    for (const [name, recording] of this.#fitted.recordings) {
      if (recording.kind === 'dense') replay.anchor(name, recording);
    }
    return replay;
  }
}
