// Feeds passages to a model, and measures their errors and their noise.
import type { Reference } from '../../reference/reference.ts';
import type { Task } from '../../task.ts';
import { roundingErrorOf, type NoiseModel } from '../judging/noise.ts';
import { costOfPass, runPasses, type Logits } from './forward.ts';
import { errorOfRow, noiseOf, typical, type Sample } from './misfit.ts';
import type { Passage, Row, Vocabulary } from './passage.ts';

export interface Measured {
  model: Reference;
  /** Its rows also hold the model's likeliest tokens, where the server left those out. */
  passage: Passage;
  /** Of each row's `ids`, and of the whole vocabulary. */
  logits: Logits;
  whole: Logits;
  errors: number[];
}

/** How many of the model's likeliest tokens are held against a row, with and without log-probabilities. */
const RIVALS = { scored: 3, chosen: 8 };
/** In multiply-adds: some ten milliseconds. */
const CHEAP_PASS = 2e8;

export class Meter {
  readonly model: Reference;
  readonly vocabulary: Vocabulary;
  readonly task: Task;
  readonly #noise = new WeakMap<Measured, Map<NoiseModel, number[]>>();

  constructor(model: Reference, vocabulary: Vocabulary, task: Task) {
    [this.model, this.vocabulary, this.task] = [model, vocabulary, task];
  }

  isCheap({ tokens }: Passage): boolean {
    return costOfPass(this.model, tokens.length) <= CHEAP_PASS;
  }

  /** Passages without a row are left out. */
  async measure(passages: Passage[], model = this.model): Promise<Measured[]> {
    const passes = passages.filter(({ rows }) => rows.length > 0).map((passage) => ({ model, passage, isWhole: true }));
    const results = await runPasses(passes, "Feeding the server's tokens to the reference", this.task);
    return passes.flatMap(({ passage }, index) => {
      const all = results[index];
      if (!all) return [];
      const kept = this.#comparable(passage, all);
      const rows = kept.map((row) => this.#withRivals(passage, passage.rows[row], all[row]));
      const whole = kept.map((row) => all[row]);
      const logits = rows.map(({ ids }, row) => Float32Array.from(ids, (id) => whole[row][id]));
      const errors = rows.map((row, at) => errorOfRow(row, logits[at]));
      return rows.length > 0 ? [{ model, passage: { ...passage, rows }, logits, whole, errors }] : [];
    });
  }

  /** By passage and row: its error, and the error that this rounding would give it. */
  async samples(measured: Measured[], level: NoiseModel): Promise<Sample[][]> {
    const due = measured.filter((one) => !this.#noise.get(one)?.has(level));
    const draws = due.map(({ passage }) => (this.isCheap(passage) ? [0, 1, 2] : [0]));
    const passes = due.flatMap(({ model, passage }, index) =>
      draws[index].map((draw) => ({ model, passage, noise: { model: level, draw } })),
    );
    const results = await runPasses(passes, "Simulating the server's rounding", this.task);
    for (const [index, one] of due.entries()) {
      const runs = results.splice(0, draws[index].length).filter((run) => run !== null);
      const sizes = one.passage.rows.map((row, at) =>
        typical(runs.map((run) => noiseOf(row, one.logits[at], run[at], roundingErrorOf(level.precision)))),
      );
      // One draw says little of one row, so each is drawn halfway towards the passage's.
      const usual = typical(sizes);
      const steadied = sizes.map((size) => Math.sqrt(size * usual));
      this.#noise.set(one, (this.#noise.get(one) ?? new Map<NoiseModel, number[]>()).set(level, steadied));
    }
    return measured.map((one) => samplesOf(one, (row) => this.#noise.get(one)?.get(level)?.[row] as number));
  }

  /** Where the model would spell the same text with another token, the server may have too: that row and the next say nothing. */
  #comparable(passage: Passage, whole: Logits): number[] {
    const isSplitOtherwise = passage.rows.map((row, index) => {
      if (!passage.isRetokenized) return false;
      const [best] = likeliest(whole[index], 1);
      return best !== row.chosen && this.#spellsAlike(passage, row, best);
    });
    return [...passage.rows.keys()].filter((index) => !isSplitOtherwise[index] && !isSplitOtherwise[index - 1]);
  }

  #spellsAlike({ tokens }: Passage, { at, chosen }: Row, id: number): boolean {
    const { tokenizer } = this.vocabulary;
    const text = tokenizer.decode([id]);
    return text !== '' && tokenizer.decode([chosen, ...tokens.slice(at + 2, at + 10)]).startsWith(text);
  }

  #withRivals(passage: Passage, row: Row, whole: Float32Array): Row {
    const own = row.ids.slice(0, Math.max(1, row.logprobs.length));
    const { tokenizer } = this.vocabulary;
    // A text does not show special tokens, nor which of two spellings it was made of.
    const isUnseen = (id: number): boolean =>
      passage.isRetokenized && (tokenizer.specialIds.has(id) || this.#spellsAlike(passage, row, id));
    const rivals = row.isComplete ? likeliest(whole, row.logprobs.length > 0 ? RIVALS.scored : RIVALS.chosen) : [];
    return {
      ...row,
      ids: [...own, ...rivals.filter((id) => id < tokenizer.size && !own.includes(id) && !isUnseen(id))],
    };
  }
}

export function samplesOf({ passage, errors }: Measured, noiseAt: (row: number) => number): Sample[] {
  return passage.rows.map(({ logprobs }, row) => ({
    error: errors[row],
    noise: noiseAt(row),
    values: logprobs.length,
  }));
}

/** The mean squared error of a row. */
export function lossOf(measured: Measured[]): number {
  const errors = measured.flatMap((one) => one.errors);
  return errors.reduce((sum, error) => sum + error * error, 0) / errors.length;
}

/** The IDs of the largest logits, the largest first. */
export function likeliest(logits: Float32Array, count: number): number[] {
  const best: number[] = [];
  let least = -Infinity;
  for (let id = 0; id < logits.length; id++) {
    if (!(logits[id] > least)) continue;
    best.push(id);
    best.sort((a, b) => logits[b] - logits[a]).splice(count);
    if (best.length === count) least = logits[best[count - 1]];
  }
  return best;
}
