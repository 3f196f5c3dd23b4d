import { decodeValues, rowBytes } from '../../formats/dtypes.ts';
import { packValues, SEGMENT_VALUES, segmentEnergies, type PackedRows } from '../../formats/scan-values.ts';
import type { Slab } from './matrix.ts';
import type { Rounding } from './rounding.ts';

/** How many bad rows are kept by number. */
const LISTED_ROWS = 64;

function rowOf({ dtype, bytes }: PackedRows, row: number, columns: number): Float32Array {
  return decodeValues(dtype, bytes.subarray(row * rowBytes(dtype, columns)), columns);
}

/** Sums up how a candidate's values differ from its source's, a slab of rows at a time. */
export class WeightDifference {
  count = 0;
  sourceEnergy = 0;
  candidateEnergy = 0;
  errorEnergy = 0;
  allowedEnergy = 0;
  /** Rows with a segment that is further off than rounding explains. */
  badRowCount = 0;
  readonly badRows: number[] = [];
  readonly #rounding: Rounding;

  constructor(rounding: Rounding) {
    this.#rounding = rounding;
  }

  /** The relative RMS error. It is 1 where the source is all zeros and the candidate is not. */
  get error(): number {
    return Math.sqrt(this.errorEnergy / this.#scale);
  }

  get allowance(): number {
    return Math.sqrt(this.allowedEnergy / this.#scale);
  }

  /** The factor that best turns the source into the candidate. */
  get slope(): number {
    return (this.candidateEnergy + this.sourceEnergy - this.errorEnergy) / (2 * this.sourceEnergy);
  }

  /** A wrong scale of a few percent hides under 4-bit noise, but noise averages out of the slope. */
  get isScaled(): boolean {
    const tolerance = 0.02 + Math.min(this.allowance ** 2, 0.85) + (8 * this.allowance) / Math.sqrt(this.count);
    return Math.abs(this.slope - 1) > tolerance;
  }

  get isExplained(): boolean {
    return this.errorEnergy <= this.allowedEnergy && this.badRowCount === 0 && !this.isScaled;
  }

  get #scale(): number {
    return this.sourceEnergy || this.errorEnergy || 1;
  }

  /** Both are [rows, columns]. */
  add(candidate: Float32Array, source: Float32Array, columns: number): this {
    return this.addPacked(
      packValues(candidate),
      packValues(source),
      { firstRow: 0, rowCount: source.length / columns },
      columns,
    );
  }

  addPacked(candidate: PackedRows, source: PackedRows, { firstRow, rowCount }: Slab, columns: number): this {
    const rounding = this.#rounding;
    const energies = segmentEnergies(candidate, source, rowCount, columns);
    const stride = rowBytes(source.dtype, columns);
    let at = 0;
    for (let row = 0; row < rowCount; row++) {
      let isWithinLimits = true;
      const errorBefore = this.errorEnergy;
      for (let first = 0; first < columns; first += SEGMENT_VALUES, at += 3) {
        const count = Math.min(SEGMENT_VALUES, columns - first);
        const sourceEnergy = energies[at + 1];
        const errorEnergy = energies[at + 2];
        let allowed = rounding.allowed(sourceEnergy, count);
        let limit = allowed;
        if (errorEnergy > allowed && rounding.judge) {
          const bytes = source.bytes.subarray(row * stride + rowBytes(source.dtype, first));
          ({ allowed, limit } = rounding.judge(decodeValues(source.dtype, bytes, count)));
        }
        this.count += count;
        this.candidateEnergy += energies[at];
        this.sourceEnergy += sourceEnergy;
        this.errorEnergy += errorEnergy;
        this.allowedEnergy += allowed;
        isWithinLimits &&= errorEnergy <= limit;
      }
      if (isWithinLimits) continue;
      if (rounding.excusesRow?.(rowOf(candidate, row, columns), rowOf(source, row, columns))) {
        this.allowedEnergy += this.errorEnergy - errorBefore;
        continue;
      }
      this.badRowCount++;
      if (this.badRows.length < LISTED_ROWS) this.badRows.push(firstRow + row);
    }
    return this;
  }
}
