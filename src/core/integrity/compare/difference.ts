import { SEGMENT_VALUES, type Rounding } from './rounding.ts';

/** How many bad rows are kept by number. */
const LISTED_ROWS = 64;

/** Sums up how a candidate's values differ from its source's, a slab of rows at a time. */
export class Difference {
  count = 0;
  sourceEnergy = 0;
  candidateEnergy = 0;
  errorEnergy = 0;
  allowedEnergy = 0;
  /** Rows with a segment that is further off than rounding explains. */
  badRowCount = 0;
  readonly badRows: number[] = [];
  private readonly rounding: Rounding;

  constructor(rounding: Rounding) {
    this.rounding = rounding;
  }

  /** The relative RMS error. It is 1 where the source is all zeros and the candidate is not. */
  get error(): number {
    return Math.sqrt(this.errorEnergy / this.scale);
  }

  get allowance(): number {
    return Math.sqrt(this.allowedEnergy / this.scale);
  }

  /** The factor that best turns the source into the candidate. */
  get slope(): number {
    return (this.candidateEnergy + this.sourceEnergy - this.errorEnergy) / (2 * this.sourceEnergy);
  }

  /** A wrong scale of a few percent hides under 4-bit noise, but noise averages out of the slope. */
  get isScaled(): boolean {
    const tolerance = 0.02 + this.allowance ** 2 + (8 * this.allowance) / Math.sqrt(this.count);
    return Math.abs(this.slope - 1) > tolerance;
  }

  get isExplained(): boolean {
    return this.errorEnergy <= this.allowedEnergy && this.badRowCount === 0 && !this.isScaled;
  }

  private get scale(): number {
    return this.sourceEnergy || this.errorEnergy || 1;
  }

  /** Both are [rows, columns], from `firstRow` on. */
  add(candidate: Float32Array, source: Float32Array, columns: number, firstRow = 0): this {
    for (let start = 0; start < source.length; start += columns) {
      let isSound = true;
      for (let first = start; first < start + columns; first += SEGMENT_VALUES) {
        const end = Math.min(first + SEGMENT_VALUES, start + columns);
        isSound = this.addSegment(candidate, source, first, end) && isSound;
      }
      if (!isSound && ++this.badRowCount <= LISTED_ROWS) this.badRows.push(firstRow + start / columns);
    }
    return this;
  }

  private addSegment(candidate: Float32Array, source: Float32Array, first: number, end: number): boolean {
    let sourceEnergy = 0;
    let candidateEnergy = 0;
    let errorEnergy = 0;
    for (let index = first; index < end; index++) {
      const expected = source[index];
      const found = candidate[index];
      sourceEnergy += expected * expected;
      candidateEnergy += found * found;
      errorEnergy += (found - expected) * (found - expected);
    }
    const { rounding } = this;
    let allowed = rounding.allowed(sourceEnergy, end - first);
    if (errorEnergy > allowed && rounding.allowedFor) {
      allowed = Math.max(allowed, rounding.allowedFor(source, first, end));
    }
    this.count += end - first;
    this.sourceEnergy += sourceEnergy;
    this.candidateEnergy += candidateEnergy;
    this.errorEnergy += errorEnergy;
    this.allowedEnergy += allowed;
    // However coarse the type, values that were lost altogether are not rounding, unless they were too small to store.
    const limit = Math.max(allowed, Math.min(allowed * rounding.segmentMargin ** 2, 0.8 * sourceEnergy));
    return errorEnergy <= limit;
  }
}
