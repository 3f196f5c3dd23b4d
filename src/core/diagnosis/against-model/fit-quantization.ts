// Quantization that nobody stated has a signature: every kind of product is slightly off, in every layer and token and
// in no one direction, and all else is right. A fault is in one kind of stage, or in some layers or tokens.
import type { Model } from '../../model/model.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import type { Activations, Recording } from '../../trace/trace.ts';
import { judgeStage, type Verdict } from '../ladder/judge.ts';
import type { NoiseModel } from '../ladder/noise.ts';
import { Replay } from '../ladder/replay.ts';
import type { FittedTrace } from './fit-trace.ts';

export interface FittedQuantization {
  /** The relative error of a typical matrix. */
  typical: number;
  /** The noise to judge by: it covers most matrices, and any rounding of activations that the trace allows. */
  noise: NoiseModel;
}

export interface QuantizationLimits {
  /** The largest `typical` that may be taken for quantization. */
  mostNoise: number;
  mayRoundActivations: boolean;
}

/** Enough for several layers of a full trace. */
const SURVEYED_STAGES = 60;
/** A correct stage's misfit is under 1. */
const OFF = 1.1;
/** The share of the stages that must agree. The rest may hold a fault. */
const MOST = 0.7;
/** How many times a typical matrix's noise that of most may be. */
const MOST_SPREAD = 1.6;
/** The share of the stages without a product that must be right. A narrow precision leaves none so, and a fault many. */
const LEAST_RIGHT = 0.3;
/** Under rounding, no row's error is far below the others'. */
const LEAST_ROW_SHARE = 0.05;
/** Activations are not rounded in a way that would give over twice the error that is seen. */
const RULED_OUT_BELOW = 0.5;
const COARSEST_FIRST: Activations[] = ['int8-tensor', 'int8'];
/** Large enough to stand out from any precision's noise, and small enough to pass through a model unchanged. */
const PROBE_NOISE = 0.01;

/** Null where the errors of `model`'s stages under `noise` are not those of a quantization. */
export async function fitQuantization(
  model: Model,
  fitted: FittedTrace,
  noise: NoiseModel,
  limits: QuantizationLimits,
  task: Task,
): Promise<FittedQuantization | null> {
  const survey = new Survey(model, fitted, noise, task);
  const plain = await survey.judge(survey.products, noise);
  if (!isEveryKindOff(survey.products, plain)) return null;
  const others = await survey.judge(survey.others, noise);
  if (others.filter(({ passes }) => passes).length < LEAST_RIGHT * others.length) return null;

  const probed = await survey.judge(survey.products, withMoreNoise(noise, PROBE_NOISE));
  const sizes = plain.map((verdict, index) => noiseBehind(verdict.misfit, probed[index].misfit)).sort((a, b) => a - b);
  // A fault only adds to an error, so the smaller half tells the noise.
  const median = sizes[(sizes.length - 1) >> 1];
  const typical = Math.hypot(median, noise.matrixNoise);
  if (!(typical <= limits.mostNoise)) return null;

  const covering = withMoreNoise(noise, Math.min(sizes[Math.floor(MOST * sizes.length)], MOST_SPREAD * median));
  const isRounding = ({ passes, misfit, leastMisfit }: Verdict): boolean =>
    passes && leastMisfit > LEAST_ROW_SHARE * misfit;
  const rounded = (await survey.judge(survey.products, covering)).filter(isRounding);
  if (rounded.length < sizes.length / 2) return null;
  const activations = limits.mayRoundActivations ? await coarsestActivations(survey, noise) : null;
  return { typical, noise: activations ? withActivations(covering, activations) : covering };
}

function isEveryKindOff(stages: Stage[], verdicts: Verdict[]): boolean {
  const kinds = [...Map.groupBy(verdicts, (_, index) => stages[index].step).values()];
  return (
    kinds.length > 0 && kinds.every((kind) => kind.filter(({ misfit }) => misfit > OFF).length >= MOST * kind.length)
  );
}

/** The matrix noise that brings a misfit to 1, given the misfit without any and with PROBE_NOISE. Squared noises add. */
function noiseBehind(plain: number, probed: number): number {
  const [explained, withProbe] = [plain ** -2, probed ** -2];
  if (explained >= 1) return 0;
  return withProbe > explained ? PROBE_NOISE * Math.sqrt((1 - explained) / (withProbe - explained)) : Infinity;
}

function withMoreNoise(noise: NoiseModel, share: number): NoiseModel {
  return { ...noise, matrixNoise: Math.hypot(noise.matrixNoise, share) };
}

function withActivations(noise: NoiseModel, activations: Activations): NoiseModel {
  return { ...noise, products: { ...noise.products, activations } };
}

/** Rounded activations err most where an input has outliers, which no one size of matrix noise would cover. */
async function coarsestActivations(survey: Survey, noise: NoiseModel): Promise<Activations | null> {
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
  readonly #model: Model;
  readonly #fitted: FittedTrace;
  readonly #task: Task;

  constructor(model: Model, fitted: FittedTrace, noise: NoiseModel, task: Task) {
    this.#model = model;
    this.#fitted = fitted;
    this.#task = task;
    const replay = this.#replayWith(noise);
    const recorded = allStages(model).filter(
      ({ name, step }) => step && step !== 'embeddings' && fitted.recordings.has(name),
    );
    const surveyed = recorded.slice(0, SURVEYED_STAGES);
    const productsIn = ({ name }: Stage): Stage[] => replay.span(model, name).filter(({ kind }) => kind === 'linear');
    // The head is often left as it is, so only the layers' products count.
    this.products = surveyed.filter((stage) => productsIn(stage).some(({ layer }) => layer !== null));
    this.others = surveyed.filter((stage) => productsIn(stage).length === 0);
  }

  async judge(stages: Stage[], noise: NoiseModel): Promise<Verdict[]> {
    const replay = this.#replayWith(noise);
    const verdicts: Verdict[] = [];
    for (const [done, { name }] of stages.entries()) {
      advance(this.#task, { label: 'Measuring how the runtime rounds', done, total: stages.length });
      verdicts.push(
        await judgeStage(replay, this.#model, name, this.#fitted.recordings.get(name) as Recording, 'ladder'),
      );
    }
    return verdicts;
  }

  #replayWith(noise: NoiseModel): Replay {
    const replay = new Replay(this.#fitted.sequence, noise);
    for (const [name, recording] of this.#fitted.recordings)
      if (recording.kind === 'dense') replay.anchor(name, recording);
    return replay;
  }
}
