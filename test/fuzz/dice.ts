import { seededRandom } from '../../src/core/compute/random.ts';

/** Random choices that a seed repeats. */
export class Dice {
  readonly #random: () => number;

  constructor(seed: number) {
    this.#random = seededRandom(seed);
  }

  below(limit: number) {
    return Math.floor(this.#random() * limit);
  }

  oneIn(odds: number) {
    return this.below(odds) === 0;
  }

  pick<T>(choices: ArrayLike<T>): T {
    return choices[this.below(choices.length)];
  }

  /** Mostly small, sometimes close to `limit`. */
  skewedBelow(limit: number) {
    return Math.floor((limit + 1) ** this.#random()) - 1;
  }

  /** A number near `original`, or one at an edge that sizes, counts and offsets tend to break on. */
  number(original: number): number {
    const edge = 2 ** this.pick([0, 1, 2, 3, 5, 7, 8, 12, 15, 16, 20, 22, 24, 28, 30, 31, 32, 40, 53, 63, 64]);
    return this.pick([
      ...[0, -1, original + 1, original - 1, original * 2, Math.floor(original / 2), -original],
      ...[edge, edge - 1, edge + 1, this.below(64), original + this.below(64), original + 0.5],
    ]);
  }
}
