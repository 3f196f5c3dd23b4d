// A GPU may do the reference's large products, but is never taken at its word. It must give the CPU's own bits, so no
// tolerance allows for it and no verdict depends on whether it was there.
import { allFinite, joinRows, rootMeanSquare } from '../compute/arrays.ts';
import { seededRandom } from '../compute/random.ts';
import { describeError } from '../errors.ts';
import { VALUE_BYTES } from '../memory-budget.ts';
import type { Weight } from '../model/weight.ts';

/** [tokens, columns] times the transposed [rows, columns] gives [tokens, rows]. */
export type Multiplier = (input: Float32Array, weights: Float32Array, columns: number) => Promise<Float32Array>;
export type CpuProduct = (input: Float32Array, weight: Weight) => Promise<Float32Array>;

/** Which products are worth sending. */
export interface Policy {
  leastTokens: number;
  leastMultiplications: number;
  /** Whether to let the adapter go where it is no faster than the CPU. */
  mustBeFaster: boolean;
}

/** No buffer is larger than this. With the limit on tokens, it also keeps each dispatch short. */
const PIECE_BYTES = 32 * 2 ** 20;
const PIECE_TOKENS = 1024;
/** The kernel takes this many columns at a time. */
const COLUMN_STEP = 8;
const CHECKED_TOKENS = 2;
/** F32's rounding moves a mix of outputs by about 2e-7 of its size. Past this, the CPU does the whole product. */
const MIX_TOLERANCE = 1e-5;

export class Assistant {
  /** How many of the adapter's products were used. */
  accepted = 0;
  /** What it did wrong, to follow its name in a sentence. Once `accepted` products rest on it, the work cannot go on. */
  fault: string | null = null;
  readonly #open: () => Promise<Multiplier | null>;
  readonly #policy: Policy;
  readonly #random = seededRandom(1);
  /** Undefined until the first large product, and null once it is let go. */
  #multiplier: Multiplier | null | undefined;

  constructor(open: () => Promise<Multiplier | null>, policy: Policy) {
    this.#open = open;
    this.#policy = policy;
  }

  /** What `onCpu` would give. Calls must not overlap. */
  async multiply(input: Float32Array, weight: Weight, onCpu: CpuProduct): Promise<Float32Array> {
    this.#requireUntainted();
    if (this.#multiplier === null || !this.#isWorthSending(input.length / weight.columns, weight)) {
      return onCpu(input, weight);
    }
    if (this.#multiplier === undefined) return this.#trial(input, weight, onCpu);
    const output = await this.#onAdapter(input, weight);
    if (output && (await this.#passesChecks(input, weight, output, onCpu))) {
      this.accepted++;
      return output;
    }
    const truth = await onCpu(input, weight);
    if (output) this.#compare(output, truth, weight);
    this.#requireUntainted();
    return truth;
  }

  #isWorthSending(tokens: number, { rows, columns }: Weight): boolean {
    const { leastTokens, leastMultiplications } = this.#policy;
    return columns % COLUMN_STEP === 0 && tokens >= leastTokens && tokens * rows * columns >= leastMultiplications;
  }

  #requireUntainted(): void {
    if (this.fault !== null && this.accepted > 0) throw new Error(`The GPU ${this.fault}.`);
  }

  #dismiss(fault: string): null {
    this.fault = fault;
    return (this.#multiplier = null);
  }

  #dismissFor(error: unknown): null {
    const [reason] = describeError(error).message.split('\n');
    return this.#dismiss(`failed (${reason})`);
  }

  /** The first large product is done on both, and compared whole. */
  async #trial(input: Float32Array, weight: Weight, onCpu: CpuProduct): Promise<Float32Array> {
    this.#multiplier = await this.#open().catch((error) => this.#dismissFor(error));
    const start = performance.now();
    const truth = await onCpu(input, weight);
    const middle = performance.now();
    const output = await this.#onAdapter(input, weight);
    if (this.#policy.mustBeFaster && performance.now() - middle >= middle - start) this.#multiplier = null;
    if (output) this.#compare(output, truth, weight);
    return truth;
  }

  /** WGSL promises nothing about infinity and NaN, so a product that holds one is not held against the adapter. */
  #compare(output: Float32Array, truth: Float32Array, weight: Weight): void {
    if (allFinite(truth) && !areEqual(output, truth)) {
      this.#dismiss(`gave other values than the CPU for ${weight.name}`);
    }
  }

  /** Null where there is no adapter, or it failed. The weights are decoded by the CPU. */
  async #onAdapter(input: Float32Array, weight: Weight): Promise<Float32Array | null> {
    const multiplier = this.#multiplier;
    if (!multiplier) return null;
    const { rows, columns } = weight;
    const tokens = input.length / columns;
    const valuesPerPiece = PIECE_BYTES / VALUE_BYTES;
    const rowsPerPiece = Math.floor(valuesPerPiece / Math.max(columns, PIECE_TOKENS));
    const tokensPerPiece = Math.min(PIECE_TOKENS, rowsPerPiece);
    const output = new Float32Array(tokens * rows);
    for (let firstRow = 0; firstRow < rows; firstRow += rowsPerPiece) {
      const rowCount = Math.min(rowsPerPiece, rows - firstRow);
      const weights = await weight.readRows(firstRow, rowCount);
      for (let first = 0; first < tokens; first += tokensPerPiece) {
        const batch = input.subarray(first * columns, (first + tokensPerPiece) * columns);
        const piece = await multiplier(batch, weights, columns).catch((error) => this.#dismissFor(error));
        if (!piece) return null;
        for (let token = 0; token < batch.length / columns; token++) {
          output.set(rowOf(piece, token, rowCount), (first + token) * rows + firstRow);
        }
      }
    }
    return output;
  }

  /**
   * The CPU multiplies a few tokens, whose bits must be the same. It also multiplies a random mix of all the tokens,
   * which must give that mix of the outputs: so one wrong value shows, wherever it lies.
   */
  async #passesChecks(input: Float32Array, weight: Weight, output: Float32Array, onCpu: CpuProduct): Promise<boolean> {
    const { rows, columns } = weight;
    const tokens = input.length / columns;
    const picked = Array.from({ length: CHECKED_TOKENS }, () => Math.floor(this.#random() * tokens));
    // Scaled so that a token with large values hides no other.
    const shares = Array.from({ length: tokens }, (_, token) => {
      const share = (this.#random() < 0.5 ? -1 : 1) * (1 + this.#random());
      return share / (rootMeanSquare(rowOf(input, token, columns)) || 1);
    });
    const mixedInput = Float32Array.from(mix(input, shares).sums);
    const truth = await onCpu(joinRows([mixedInput, ...picked.map((token) => rowOf(input, token, columns))]), weight);
    const { sums, squares } = mix(output, shares);
    const isNear = (sum: number, row: number): boolean =>
      Number.isFinite(sum) && Math.abs(sum - truth[row]) <= MIX_TOLERANCE * Math.sqrt(squares[row]);
    const isExact = (token: number, index: number): boolean =>
      areEqual(rowOf(output, token, rows), rowOf(truth, index + 1, rows));
    return sums.every(isNear) && picked.every(isExact);
  }
}

function rowOf(values: Float32Array, row: number, width: number): Float32Array {
  return values.subarray(row * width, (row + 1) * width);
}

function areEqual(first: Float32Array, second: Float32Array): boolean {
  for (let index = 0; index < first.length; index++) if (first[index] !== second[index]) return false;
  return true;
}

/** For each column: the sum of every row times its share, and the sum of those terms' squares. */
function mix(values: Float32Array, shares: number[]): { sums: Float64Array; squares: Float64Array } {
  const width = values.length / shares.length;
  const [sums, squares] = [new Float64Array(width), new Float64Array(width)];
  for (const [row, share] of shares.entries()) {
    for (let column = 0; column < width; column++) {
      const term = share * values[row * width + column];
      sums[column] += term;
      squares[column] += term * term;
    }
  }
  return { sums, squares };
}
