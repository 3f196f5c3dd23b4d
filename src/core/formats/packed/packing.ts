// Safetensors has no quantized types, so a checkpoint spreads a matrix over several tensors. Every such format is
//   value = (level of its code - zero) * scale + offset
// and they differ only in where each of those is kept.
import type { StoredTensor } from '../artifact.ts';

/**
 * Which of a word's slots, from its lowest bits up, holds each value. `interleaved` is AWQ's: the even values, then the
 * odd ones. `deinterleaved` is its inverse.
 */
export const PACK_ORDERS = ['sequential', 'interleaved', 'deinterleaved', 'reversed', 'pairs-swapped'] as const;
export type PackOrder = (typeof PACK_ORDERS)[number];

/** A table of numbers whose rows follow the matrix's outputs, however its tensor lies. */
export interface Grid {
  tensor: StoredTensor;
  rows: number;
  columns: number;
  /** Whether the tensor is [columns, rows]. */
  isTransposed?: boolean;
}

/** Small unsigned numbers, as a stream of bits that runs through little-endian words of 32. */
export interface BitGrid extends Grid {
  bits: number;
  /** The axis whose neighbours share a word. */
  along: 'rows' | 'columns';
  order?: PackOrder;
  /** The first GPTQ format stores each zero point less one. */
  isLessOne?: boolean;
}

/** `int` is unsigned, and `signed` two's complement. */
export type CodeKind = 'int' | 'signed' | 'fp4' | 'fp8' | 'fp8-e5m2';

/** `narrower`: to under eight bits, which is known only by its size. */
export type InputRounding = 'int8' | 'int8-tensor' | 'fp8' | 'narrower';

export interface Packing {
  /** For people: "GPTQ". */
  maker: string;
  kind: CodeKind;
  /** Of the matrix, [out, in], after any axis of experts. */
  shape: number[];
  codes: BitGrid;
  scales: Grid;
  /** How many rows and columns share a scale, as the settings state it. Infinity is all of them. */
  blockRows: number;
  groupSize: number;
  /** Where the scales' shape calls for another. */
  groupSizeOfScales?: number;
  zeros: number | Grid | BitGrid;
  offsets?: Grid;
  /** The group of each column, where columns were quantized in the order of their activations. */
  groupIndex?: StoredTensor;
  /** One number that divides every scale. */
  divisor?: StoredTensor;
  /** Whether the format's tools choose codes by what they do to the output, and not by rounding alone. */
  isCalibrated?: boolean;
  /** What a runtime is meant to round this matrix's input to. */
  activations?: InputRounding;
}

/**
 * `transposed`: a table is read as if it lay the other way. `transposed-inverse`: it is turned, and read as if it had
 * not been. They are the same only for a square one.
 */
export const TRANSPOSITIONS = ['transposed', 'transposed-inverse'] as const;
type Transposition = (typeof TRANSPOSITIONS)[number];

/** A way to read a packed matrix other than the one that its files state. */
export interface Unpacking {
  /** Is added to every zero point. */
  zeroShift?: number;
  order?: PackOrder;
  zeroOrder?: PackOrder;
  ignoreGroupIndex?: boolean;
  scales?: 'inverted' | Transposition;
  offsets?: 'ignored' | Transposition;
  groupSize?: number;
}

export function isBitGrid(grid: Packing['zeros']): grid is BitGrid {
  return typeof grid === 'object' && 'bits' in grid;
}

export function isInteger({ kind }: Packing): boolean {
  return kind === 'int' || kind === 'signed';
}

/** As `decode/scaled-types.ts` reads it: "GPTQ int4 g128". */
export function typeOfPacking(packing: Packing): string {
  const { maker, kind, codes, groupSize, blockRows } = packing;
  const group = blockRows === 1 && groupSize < codes.columns ? ` g${groupSize}` : '';
  return `${maker} ${isInteger(packing) ? `int${codes.bits}` : kind}${group}`;
}
