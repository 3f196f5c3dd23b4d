// What converters do to a tensor on purpose. Each convention gives the source's form of a GGUF tensor back.
import { readWhole, type Weight } from '../../model/weight.ts';
import { withValues, withWholeValues } from '../../model/weights/derived-weight.ts';
import { pairedIndex } from '../../model/weights/pair-order.ts';
import { mappedVector, pickedRows, rowRange, transposedPart } from '../../model/weights/views.ts';
import type { MatrixPair } from '../compare/compare-matrix.ts';

export interface Convention extends Pick<MatrixPair, 'offset' | 'isLogarithm'> {
  /** For people. Null where the values are as they were. */
  what: string | null;
  /** Null where it cannot apply to these shapes. */
  undo(held: Weight, source: Weight): Weight | null;
}

const sizeOf = ({ rows, columns }: Weight): number => rows * columns;

/** Converters drop and add axes of length one. */
function reshaped(held: Weight, source: Weight): Weight | null {
  if (sizeOf(held) !== sizeOf(source)) return null;
  if (held.columns === source.columns) return held;
  const isTransposed = held.rows > 1 && held.columns > 1 && held.rows === source.columns;
  const shape = { rows: source.rows, columns: source.columns };
  return isTransposed ? null : withWholeValues({ ...held, ...shape }, () => readWhole(held));
}

/** Output i is the output `from(i, outputs)`: a row of a matrix, or a value of a bias. */
function reordered(what: string, groups: number, from: (output: number, outputs: number) => number): Convention {
  return {
    what,
    undo(stored, source) {
      const held = reshaped(stored, source);
      const outputs = source.rows > 1 ? source.rows : source.columns;
      if (!held || outputs % groups !== 0) return null;
      if (source.rows > 1) return pickedRows(held, outputs, (row) => from(row, outputs));
      return mappedVector(held, outputs, (values, index) => values[from(index, outputs)]);
    },
  };
}

function mapped(what: string, value: (held: number) => number): Convention {
  return {
    what,
    offset: 1,
    undo(stored, source) {
      const held = reshaped(stored, source);
      return held && withValues(held, async (first, count) => (await held.readRows(first, count)).map(value));
    },
  };
}

export const UNCHANGED: Convention = { what: null, undo: reshaped };

/** The simplest first. `headCounts` are those of the queries and the keys. */
export function conventionsFor(kind: string, headCounts: readonly number[]): Convention[] {
  const conventions = [UNCHANGED];
  if (/norm/.test(kind)) conventions.push(mapped('with 1 added', (held) => held - 1));
  if (/^ssm_a/.test(kind)) {
    conventions.push({ ...mapped('as -exp of each value', (held) => Math.log(-held)), isLogarithm: true });
  }
  for (const heads of /^attn_[qk](_norm)?\./.test(kind) ? [...headCounts, 1] : []) {
    const paired = (output: number, outputs: number): number => pairedIndex(output, outputs / heads);
    conventions.push(reordered("with RoPE's pairs side by side", 2 * heads, paired));
  }
  for (const heads of /^attn_qkv\./.test(kind) ? headCounts : []) {
    const byPart = (output: number, outputs: number): number => {
      const headDim = outputs / (3 * heads);
      const block = Math.floor(output / headDim);
      return ((block % 3) * heads + Math.floor(block / 3)) * headDim + (output % headDim);
    };
    conventions.push(reordered('with all queries before the keys and values', 3 * heads, byPart));
  }
  const transposed: Convention['undo'] = (held, source) =>
    source.rows > 1 && held.rows === source.columns && held.columns === source.rows
      ? transposedPart(held, source.rows, (row) => row)
      : null;
  return [...conventions, { what: 'transposed', undo: transposed }];
}

/** The part of a stacked tensor that holds one expert's matrix. Null where it has no such part. */
export function partOfStack(stack: Weight, source: Weight, index: number): Weight | null {
  const rows = sizeOf(source) / stack.columns;
  return Number.isInteger(rows) && (index + 1) * rows <= stack.rows ? rowRange(stack, index * rows, rows) : null;
}

/** Matrices one above another, or vectors end to end. It counts as stored in the coarsest of their types. */
export function joined(parts: Weight[], coarsest: Weight): Weight | null {
  const isVector = parts.every(({ rows }) => rows === 1);
  if (!isVector && parts.some(({ columns }) => columns !== coarsest.columns)) return null;
  const size = parts.reduce((sum, part) => sum + sizeOf(part), 0);
  const columns = isVector ? size : coarsest.columns;
  return withWholeValues({ ...coarsest, rows: size / columns, columns }, async () => {
    const values = new Float32Array(size);
    let at = 0;
    for (const part of parts) {
      values.set(await readWhole(part), at);
      at += sizeOf(part);
    }
    return values;
  });
}
