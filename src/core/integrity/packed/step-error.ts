// Where a matrix's scales are known, so is each value's step, and rounding to the nearest is off by step / sqrt(12).
import { dot, energyOf } from '../../compute/arrays.ts';
import type { Mistake } from '../compare/recognize.ts';

/** Of that error, over a tensor and over a segment. */
export interface Margins {
  tensor: number;
  segment: number;
  /** How many values of a row are judged together. */
  segmentValues: number;
  /** The share of a segment's largest value that may have been cut off. */
  clipped: number;
  /** The share of the rows that may have strayed. */
  strayRows: number;
}

export const ROUNDED: Margins = { tensor: 1.4, segment: 2.2, segmentValues: 64, clipped: 0.25, strayRows: 0 };
/** AWQ and AutoRound clip. GPTQ makes up for one value's rounding anywhere in its row, so rows are judged whole. */
export const CALIBRATED: Margins = { tensor: 3, segment: 6, segmentValues: Infinity, clipped: 0.6, strayRows: 0.01 };

/** However coarse the steps, a matrix or a segment that is this far off has lost its values. */
const LOST = { tensor: 0.85 ** 2, segment: 0.98 };
/** Below this many times its rounding, a segment may have been rounded away. */
const FAINT = 4 ** 2;
/** Without a scale, as much as this many of a segment's typical values have been lost. */
const LOST_GROUP = 8;
/** The square of the largest value whose F16 scale may be zero. */
const UNDERFLOW = (2 ** -24 * 128) ** 2;
/** Of a step. Rounding has no direction, and a zero point that is off by one gives a whole step. */
const MOST_BIAS = 0.3;
/** Factors that vary by this much, and explain this share of the squared error. Clipping does neither. */
const SCALED_LINES = { spread: 0.03, share: 0.35 };
/**
 * Where a few inputs are huge, GPTQ's corrections of a row can be several times the row. It still holds the source's
 * at about full size, and by more than chance, which a row that was lost, moved or scaled does not.
 */
const STRAY = { slope: 0.5, standardErrors: 4 };
const LISTED_ROWS = 64;

/** Null unless a factor of the whole matrix, or of each column or row, is most of what is wrong. */
export function scalingIn({ scaledLines, slope, error, isScaled, badRowCount }: StepError): Mistake | null {
  if (badRowCount === 0 && isScaled && 3 * (slope - 1) ** 2 > error ** 2) {
    return { pattern: 'scaled', what: `is scaled by ${slope.toPrecision(3)}`, remedy: 'Look for wrong scales.' };
  }
  if (!scaledLines || !(error < 1)) return null;
  const partner = scaledLines === 'column' ? 'the norm or matrix before it' : 'the matrix after it';
  return {
    pattern: 'scaled',
    what: `has ${scaledLines}s that are scaled by factors of their own, which ${partner} does not undo`,
    remedy: "Look for wrong scales. AWQ's must be folded into both sides, and into 1 + weight where a norm adds 1.",
  };
}

function hasStrayed(row: Float32Array, source: Float32Array, steps: Float32Array): boolean {
  const [products, energy] = [dot(row, source), energyOf(source)];
  const ofChance = Math.sqrt((energyOf(row) * energy) / row.length);
  const holdsSource = Math.abs(products / energy - 1) < STRAY.slope && products > STRAY.standardErrors * ofChance;
  return holdsSource && !steps.includes(0);
}

/** Sums up how a candidate's values differ from its source's, a slab of rows at a time. */
export class StepError {
  count = 0;
  sourceEnergy = 0;
  errorEnergy = 0;
  /** What rounding to the nearest step would give. */
  roundingEnergy = 0;
  /** Rows that are past their margin, and still hold the source's. */
  readonly strayRows: number[] = [];
  readonly #lostRows: number[] = [];
  #strayErrorEnergy = 0;
  #products = 0;
  #errorsBySteps = 0;
  /** By column: the sums of the error times the source's value, and of that value's square. */
  #columnErrors = new Float64Array(0);
  #columnSources = new Float64Array(0);
  /** The squared error that a factor of each row explains. */
  #ofRowScales = 0;
  readonly #margins: Margins;
  readonly #slack: number;

  /** `slack` is the relative error of all else: the scales' own rounding, and the source's. */
  constructor(margins: Margins, slack: number) {
    [this.#margins, this.#slack] = [margins, slack];
  }

  get badRowCount(): number {
    return this.#allBadRows.length;
  }

  get badRows(): number[] {
    return this.#allBadRows.slice(0, LISTED_ROWS);
  }

  get #allBadRows(): number[] {
    const rows = this.count / this.#columnErrors.length;
    const areFew = this.strayRows.length <= Math.ceil(this.#margins.strayRows * rows);
    return areFew ? this.#lostRows : [...this.#lostRows, ...this.strayRows].sort((a, b) => a - b);
  }

  get error(): number {
    return Math.sqrt(this.errorEnergy / (this.sourceEnergy || this.errorEnergy || 1));
  }

  get allowance(): number {
    return Math.sqrt(this.#allowedEnergy / (this.sourceEnergy || 1));
  }

  /** How many times that of plain rounding the error is. */
  get excess(): number {
    return Math.sqrt(this.errorEnergy / (this.roundingEnergy + this.#slack ** 2 * this.sourceEnergy || 1));
  }

  get isExplained(): boolean {
    const hasDirection = this.isScaled || this.#isBiased || this.scaledLines !== null;
    const isWithin = this.errorEnergy - this.#strayErrorEnergy <= this.#allowedEnergy;
    return isWithin && this.badRowCount === 0 && !hasDirection;
  }

  get slope(): number {
    return this.#products / this.sourceEnergy;
  }

  /** Whether much of the error is a factor of each column or row, as where a scale was folded in on one side only. */
  get scaledLines(): 'column' | 'row' | null {
    const ofSlope = (this.slope - 1) ** 2 * this.sourceEnergy;
    const least = Math.max(SCALED_LINES.share * this.errorEnergy, SCALED_LINES.spread ** 2 * this.sourceEnergy);
    const isScaled = (energy: number, lines: number): boolean =>
      energy - ofSlope - (2 * this.errorEnergy * lines) / this.count > least;
    const ofColumns = this.#columnErrors.reduce(
      (sum, error, at) => sum + (error ** 2 / this.#columnSources[at] || 0),
      0,
    );
    const columns = this.#columnErrors.length;
    if (isScaled(ofColumns, columns)) return 'column';
    return isScaled(this.#ofRowScales, this.count / columns) ? 'row' : null;
  }

  get #allowedEnergy(): number {
    const allowed = this.#margins.tensor ** 2 * this.roundingEnergy + this.#slack ** 2 * this.sourceEnergy;
    return Math.min(allowed, LOST.tensor * this.sourceEnergy);
  }

  /** Clipping shrinks a matrix by about the square of its error. */
  get isScaled(): boolean {
    const shrinking = 1 - this.slope;
    const clipping = (shrinking > 0 ? this.#margins.clipped * this.error : 0) + this.error ** 2;
    return Math.abs(shrinking) > 0.02 + Math.min(0.5, clipping) + (8 * this.error) / Math.sqrt(this.count);
  }

  get #isBiased(): boolean {
    const ofScales = 2 * this.#slack * Math.sqrt(this.sourceEnergy / (12 * this.roundingEnergy));
    const ofChance = (2 * this.excess) / Math.sqrt(this.count);
    return Math.abs(this.#errorsBySteps) / (12 * this.roundingEnergy) > MOST_BIAS + ofScales + ofChance;
  }

  /** All three are [rows, columns]. */
  add(found: Float32Array, expected: Float32Array, steps: Float32Array, columns: number, firstRow = 0): this {
    if (this.count === 0) [this.#columnErrors, this.#columnSources] = [0, 0].map(() => new Float64Array(columns));
    for (let start = 0; start < found.length; start += columns) {
      const [row, source, rowSteps] = [found, expected, steps].map((all) => all.subarray(start, start + columns));
      this.#addRow(row, source);
      const errorBefore = this.errorEnergy;
      let isWithinLimits = true;
      for (let first = 0; first < columns; first += this.#margins.segmentValues) {
        const end = Math.min(first + this.#margins.segmentValues, columns);
        isWithinLimits = this.#addSegment(row, source, rowSteps, first, end) && isWithinLimits;
      }
      if (isWithinLimits) continue;
      const isStray = hasStrayed(row, source, rowSteps);
      if (isStray) this.#strayErrorEnergy += this.errorEnergy - errorBefore;
      (isStray ? this.strayRows : this.#lostRows).push(firstRow + start / columns);
    }
    this.count += found.length;
    return this;
  }

  #addRow(found: Float32Array, expected: Float32Array): void {
    const [columnErrors, columnSources] = [this.#columnErrors, this.#columnSources];
    let errors = 0;
    let sources = 0;
    for (let column = 0; column < found.length; column++) {
      const error = (found[column] - expected[column]) * expected[column];
      const source = expected[column] * expected[column];
      columnErrors[column] += error;
      columnSources[column] += source;
      errors += error;
      sources += source;
    }
    this.#ofRowScales += errors ** 2 / sources || 0;
  }

  #addSegment(found: Float32Array, expected: Float32Array, steps: Float32Array, first: number, end: number): boolean {
    let source = 0;
    let error = 0;
    let stepSquares = 0;
    let products = 0;
    let errorsBySteps = 0;
    let peakSquare = 0;
    let withoutStep = 0;
    for (let at = first; at < end; at++) {
      const square = expected[at] * expected[at];
      const difference = found[at] - expected[at];
      source += square;
      error += difference * difference;
      stepSquares += steps[at] * steps[at];
      products += found[at] * expected[at];
      errorsBySteps += difference * steps[at];
      if (square > peakSquare) peakSquare = square;
      if (steps[at] === 0) withoutStep += difference * difference;
    }
    const rounding = stepSquares / 12;
    this.sourceEnergy += source;
    this.errorEnergy += error;
    this.roundingEnergy += rounding;
    this.#products += products;
    this.#errorsBySteps += errorsBySteps;

    const underflow = UNDERFLOW * (end - first);
    // A scale of zero is for values that are too small for any other.
    if (withoutStep > LOST_GROUP * (source / (end - first)) + underflow) return false;
    const { segment, clipped } = this.#margins;
    const limit = segment ** 2 * rounding + underflow + (2 * this.#slack) ** 2 * source + clipped ** 2 * peakSquare;
    const isFaint = source <= FAINT * (rounding + underflow);
    return error <= (isFaint ? limit : Math.min(limit, LOST.segment * source));
  }
}
