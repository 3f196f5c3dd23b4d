// Tries forms on some passages, many at a time, and keeps count of the work.
import { FaultlineError } from '../../../errors.ts';
import type { ModelPatch } from '../../../model/patch/schema.ts';
import type { Reference } from '../../../reference/reference.ts';
import { advance } from '../../../task.ts';
import { costOfPass, runPasses, type Logits } from '../forward.ts';
import type { Measured, Meter } from '../meter.ts';
import { measureFor, type RowMeasure } from './row-measure.ts';
import {
  intervalAround,
  lowest,
  nextValue,
  roundValues,
  startingValues,
  steepestMiddle,
  type Interval,
  type Point,
  type Range,
  type Reach,
} from './secant.ts';
import { patchOfSuspect, type Form } from './suspects.ts';

/** A form, with each value of its parameter that has been tried. */
export interface Fit {
  form: Form;
  points: Point[];
}

/** In multiply-adds. */
export interface Allowance {
  left: number;
}

/** Patched models are made this many at a time, since one with rewritten weights holds memory. */
const CHUNK = 16;
/** Rewriting one value of a weight takes about as long as this many multiply-adds. */
const REWRITE_COST = 100;
/** A step that promises less than this share of the loss is not taken. */
const LEAST_GAIN = 0.01;
/** A form has helped where it leaves less than this share of the loss. */
const HELPFUL = 0.9;
const HALVINGS = 3;
/** A rounder value is preferred where its loss is no more than this many times the best. */
const AS_GOOD = 1.04;

export function rangeOf({ hypothesis: { parameter } }: Form): Range | null {
  return parameter && !('choices' in parameter) ? parameter : null;
}

export function startsOf(form: Form, reach: Reach): number[] {
  const { parameter = { choices: [0] } } = form.hypothesis;
  return 'choices' in parameter ? [...new Set(parameter.choices)] : startingValues(parameter, reach);
}

/** Null where the patch does not fit the model. */
export async function tryPatch(model: Reference, patch: ModelPatch): Promise<Reference | null> {
  try {
    return await model.patched(patch);
  } catch (error) {
    if (error instanceof FaultlineError && error.code === 'bad-patch') return null;
    throw error;
  }
}

export class Trials {
  /** The unpatched model's. */
  readonly base: Omit<Point, 'value'>;
  /** What a form must bring the loss under to have helped. */
  readonly helpfulLoss: number;
  readonly measure: RowMeasure;
  /** Of one trial. */
  readonly cost: number;
  readonly #meter: Meter;
  readonly #measured: Pick<Measured, 'passage' | 'logits'>[];
  readonly #allowance: Allowance;
  readonly #known = new Map<string, Omit<Point, 'value'> | null>();

  constructor(meter: Meter, measured: Pick<Measured, 'passage' | 'logits'>[], allowance: Allowance) {
    [this.#meter, this.#measured, this.#allowance] = [meter, measured, allowance];
    this.measure = measureFor(measured);
    this.base = this.#outcome(measured.map(({ logits }) => logits));
    this.helpfulLoss = Math.min(HELPFUL * this.base.loss, this.measure.idleLoss);
    this.cost = measured.reduce((sum, { passage }) => sum + costOfPass(meter.model, passage.tokens.length), 0);
  }

  /** A fit that knows only the correct value, which needs no trial. */
  begin(form: Form): Fit {
    const correct = rangeOf(form)?.correct;
    return { form, points: correct === undefined ? [] : [{ ...this.base, value: correct }] };
  }

  /** Adds a point to its fit for each value that the model takes, as far as the allowance goes beyond `reserve`. */
  async attempt(wanted: { fit: Fit; value: number }[], label: string, reserve = -Infinity): Promise<void> {
    const { model, task } = this.#meter;
    const size = Math.max(1, Math.min(CHUNK, Math.floor((this.#allowance.left - reserve) / this.cost / 4)));
    for (let first = 0; first < wanted.length && this.#allowance.left > reserve; first += size) {
      const chunk = wanted.slice(first, first + size);
      const patches = chunk.map(({ fit, value }) => patchOfSuspect(fit.form, value, model));
      const report = (share: number): void =>
        advance(task, { label, done: Math.round(first + share * chunk.length), total: wanted.length });
      await this.#run(patches, report);
      for (const [index, { fit, value }] of chunk.entries()) {
        const outcome = this.#known.get(JSON.stringify(patches[index]));
        if (outcome) fit.points.push({ ...outcome, value });
      }
    }
  }

  /** Halves the steepest stretch of each fit a few times. */
  async explore(fits: Fit[], reserve: number): Promise<void> {
    for (let step = 0; step < HALVINGS; step++) {
      const next = fits.flatMap((fit) => {
        const range = rangeOf(fit.form);
        const value = range && steepestMiddle(range, fit.points);
        return value === null ? [] : [{ fit, value }];
      });
      await this.attempt(next, 'Trying known causes', reserve);
    }
  }

  /** Takes steps with the `width` most promising fits at once. */
  async refine(fits: Fit[], { steps, width }: { steps: number; width: number }): Promise<void> {
    for (let step = 0; step < steps && this.#allowance.left > 0; step++) {
      const next = fits.flatMap((fit) => {
        const range = rangeOf(fit.form);
        const ahead = range && nextValue(range, fit.points);
        return ahead && ahead.loss < (1 - LEAST_GAIN) * lowest(fit.points).loss ? [{ fit, ...ahead }] : [];
      });
      // Those that have not caught up in a few steps will not.
      const lead = Math.min(...fits.flatMap(({ points }) => points.map(({ loss }) => loss)));
      const hopeful = next.filter(({ loss }) => step < 2 || loss < 2 * lead);
      if (hopeful.length === 0) return;
      await this.attempt(hopeful.sort((a, b) => a.loss - b.loss).slice(0, width), 'Fitting the likeliest causes');
    }
  }

  /** The best point, or a rounder one that fits as well. */
  async settle(fit: Fit): Promise<Point> {
    const best = lowest(fit.points);
    const range = rangeOf(fit.form);
    for (const value of range ? roundValues(range, best.value) : []) {
      await this.attempt([{ fit, value }], 'Fitting the likeliest causes');
      const point = fit.points.find((one) => one.value === value);
      if (point && point.loss <= AS_GOOD * best.loss) return point;
    }
    return best;
  }

  /** Null for text, whose residuals are all zero over a stretch of values. */
  intervalOf({ form, points }: Fit, value: number): Interval | null {
    const range = rangeOf(form);
    const rows = this.#measured.flatMap(({ passage }) => passage.rows);
    if (!range || rows.some(({ logprobs }) => logprobs.length === 0)) return null;
    return intervalAround(range, points, value, rows.map(this.measure.sizeOf));
  }

  async #run(patches: ModelPatch[], report: (share: number) => void): Promise<void> {
    const { model, task } = this.#meter;
    const due = new Map<string, Reference>();
    for (const patch of patches) {
      const key = JSON.stringify(patch);
      if (this.#known.has(key)) continue;
      this.#known.set(key, null);
      const patched = await tryPatch(model, patch);
      if (!patched) continue;
      due.set(key, patched);
      const rewritten = patch.weights ? [...patched.weights.values()] : [];
      const values = rewritten.filter((weight) => model.weights.get(weight.name)?.readRows !== weight.readRows);
      this.#allowance.left -= values.reduce((sum, { rows, columns }) => sum + REWRITE_COST * rows * columns, this.cost);
    }
    const passes = [...due.values()].flatMap((patched) =>
      this.#measured.map(({ passage }) => ({ model: patched, passage })),
    );
    const results = await runPasses(passes, '', {
      ...task,
      onProgress: ({ done = 0, total = 1 }) => report(done / total),
    });
    for (const key of due.keys()) {
      const own = results.splice(0, this.#measured.length);
      const outcome = own.every((logits) => logits !== null) ? this.#outcome(own) : null;
      this.#known.set(key, outcome && Number.isFinite(outcome.loss) ? outcome : null);
    }
  }

  #outcome(logits: Logits[]): Omit<Point, 'value'> {
    const residuals = Float32Array.from(
      this.#measured.flatMap(({ passage, logits: unpatched }, index) =>
        passage.rows.flatMap((row, at) => this.measure.residualsOf(row, logits[index][at], unpatched[at])),
      ),
    );
    return { residuals, loss: residuals.reduce((sum, residual) => sum + residual * residual, 0) };
  }
}
