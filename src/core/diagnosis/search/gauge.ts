// Measures which way a patch moves the recorded stage, so that a mistake can be read off the error and not only tried.
import { dot, integers, joinRows } from '../../compute/arrays.ts';
import type { ModelPatch } from '../../model/patch/schema.ts';
import type { Stage } from '../../reference/stages.ts';
import { keepTokens } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { sharedRows } from '../judging/distance.ts';
import { judgeStage } from '../judging/judge.ts';
import { confine, type Scope } from './scope.ts';
import { unlessMisfit, type Trial } from './trial.ts';

/** A change to the expected values, held against the error. */
export interface Effect {
  /** The multiple of the change that is nearest to the error. */
  multiple: number;
  cosine: number;
  /** Its length over the error's. */
  size: number;
  /** The share of the squared error that it leaves. */
  left: number;
}

const NO_EFFECT: Effect = { multiple: 0, cosine: 0, size: 0, left: 1 };
/** Rows are thinned out to about this many values. */
const MOST_VALUES = 2 ** 17;
/** How many recorded stages further on are looked at. */
const LOOKAHEAD = 12;

export class Gauge {
  readonly trial: Trial;
  readonly #scope: Scope;
  readonly #workLimit: number;
  /** Some of the wrong rows. */
  readonly #recording: Recording;
  readonly #error: Float32Array;
  #base: Float32Array | null = null;

  constructor(trial: Trial, scope: Scope, workLimit: number) {
    this.trial = trial;
    this.#scope = scope;
    this.#workLimit = workLimit;
    const { recording, verdict } = trial;
    const wrong = verdict.wrongTokens.length > 0 ? verdict.wrongTokens : recording.rows;
    const stride = recording.kind === 'dense' ? Math.ceil((wrong.length * recording.width) / MOST_VALUES) : 1;
    const kept = new Set(integers(0, wrong.length - 1, stride).map((index) => wrong[index]));
    this.#recording = keepTokens(recording, (token) => kept.has(token)) ?? recording;
    this.#error = this.#errorFrom(verdict.expected);
  }

  /** The correct stages, in the order they run. */
  get graph(): readonly Stage[] {
    return this.trial.bench.reference.stages();
  }

  /** The cosine with the error that a change can have by chance. */
  get chanceCosine(): number {
    return Math.min(0.5, 4 / Math.sqrt(this.#error.length));
  }

  get isSpent(): boolean {
    return this.trial.bench.replay.work > this.#workLimit;
  }

  /** Each row in units of its noise. */
  #errorFrom(expected: DenseRecording): Float32Array {
    const { byToken } = this.trial.verdict.yardstick;
    const floor = this.#recording.kind === 'sampled' ? this.#recording.resolution : 0;
    const rows = sharedRows(this.#recording, expected).map(({ token, actual, wanted }) => {
      const noise = Math.hypot(byToken.get(token) as number, floor) || 1;
      const errors = new Float32Array(actual.length);
      for (let dim = 0; dim < errors.length; dim++) errors[dim] = (actual[dim] - wanted[dim]) / noise;
      return errors;
    });
    return joinRows(rows);
  }

  /** What the patch adds to the expected values. Null where it does not fit the model, or the budget is spent. */
  async changeBy(patch: ModelPatch): Promise<Float32Array | null> {
    const { bench, name, model: unpatched } = this.trial;
    const model = this.isSpent ? null : await this.trial.apply(confine(patch, this.#scope, unpatched.layerCount));
    const expected = model && (await unlessMisfit(bench.replay.expected(model, name, 'trial'), null));
    if (!expected) return null;
    this.#base ??= this.#errorFrom(await bench.replay.expected(unpatched, name, 'walk'));
    const change = this.#errorFrom(expected);
    for (let at = 0; at < change.length; at++) change[at] = this.#base[at] - change[at];
    return change;
  }

  compare(change: Float32Array | null): Effect {
    if (!change) return NO_EFFECT;
    const [along, own, error] = [dot(change, this.#error), dot(change, change), dot(this.#error, this.#error)];
    const cosine = along / Math.sqrt(own * error);
    if (!Number.isFinite(cosine)) return NO_EFFECT;
    return { multiple: along / own, cosine, size: Math.sqrt(own / error), left: (error - 2 * along + own) / error };
  }

  async effectOf(patch: ModelPatch): Promise<Effect> {
    return this.compare(await this.changeBy(patch));
  }

  /** Whether `patch` gets right the first recorded stage that it computes otherwise than `rival`, which does not. */
  async holdsLater(patch: ModelPatch, rival: ModelPatch, firstDiffering: string): Promise<boolean> {
    const { bench, name, model } = this.trial;
    const { replay, recordings } = bench;
    const [own, other] = await Promise.all(
      [patch, rival].map((one) => this.trial.apply(confine(one, this.#scope, model.layerCount))),
    );
    if (!own || !other) return false;
    const recorded = this.graph.map((stage) => stage.name).filter((one) => recordings.has(one));
    const onward = recorded.slice(recorded.indexOf(name)).slice(0, LOOKAHEAD);
    try {
      for (const next of onward) {
        const recording = recordings.get(next) as Recording;
        if (replay.span(bench.reference, next).some((stage) => stage.name === firstDiffering)) {
          const verdict = await judgeStage(replay, own, next, recording, 'trial');
          return verdict.passes && !(await judgeStage(replay, other, next, recording, 'trial')).passes;
        }
        if (recording.kind === 'dense') replay.anchor(next, recording);
      }
      return false;
    } finally {
      for (const next of onward) replay.anchor(next, null);
    }
  }
}
