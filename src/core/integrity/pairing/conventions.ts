// What converters do to a tensor on purpose. Each convention gives the source's form of a GGUF tensor back.
import { joinRows } from '../../compute/arrays.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import { withValues, withWholeValues } from '../../model/weights/derived-weight.ts';
import { pairedIndex } from '../../model/weights/pair-order.ts';
import { mappedVector, pickedRows, rowRange, transposedBlocks, transposedPart } from '../../model/weights/views.ts';
import type { MatrixPair } from '../compare/compare-matrix.ts';

export interface Convention extends Pick<MatrixPair, 'offset' | 'isLogarithm'> {
  /** For people. Null where the values are as they were. */
  what: string | null;
  /** The GGUF architectures for which llama.cpp expects it, where a converter could as well have done it by mistake. */
  expectedFor?: RegExp;
  /** Null where it cannot apply to these shapes. */
  undo(held: Weight, source: Weight): Weight | null;
}

// As llama.cpp's converter has them.
const ADDS_ONE_TO_NORMS =
  /^(gemma[23]?$|gemma-embedding|clef|clover_moe|minimax-m3|muse-|nemotron$|plamo\d|qwen3next|qwen35|qwen4exp|step35)/;
const PAIRS_SIDE_BY_SIDE = new RegExp(
  '^(arcee|arctic|baichuan|bailingmoe|chameleon|deci|deepseek|granite.*|internlm2|kolibri1|llada|llama|llama-embed|' +
    'minicpm|mistral3|muse-.*|nanbeige|nemotron_h.*|olmo|smollm3|xverse)$',
);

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
  if (/norm/.test(kind)) {
    conventions.push({ ...mapped('with 1 added', (held) => held - 1), expectedFor: ADDS_ONE_TO_NORMS });
  }
  if (/^ssm_a/.test(kind)) {
    conventions.push({ ...mapped('as -exp of each value', (held) => Math.log(-held)), isLogarithm: true });
  }
  for (const heads of /^attn_[qk](_norm)?\./.test(kind) ? [...headCounts, 1] : []) {
    const paired = (output: number, outputs: number): number => pairedIndex(output, outputs / heads);
    conventions.push({
      ...reordered("with RoPE's pairs side by side", 2 * heads, paired),
      expectedFor: PAIRS_SIDE_BY_SIDE,
    });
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

/**
 * Vectors end to end, or matrices one above another: in a stack, those of each expert or head. It counts as stored in
 * the coarsest of their types.
 */
export function joined(stored: Weight[], coarsest: Weight): Weight | null {
  const { shape } = stored[0].stored;
  const stacked = shape.length === 3 ? shape[0] : 1;
  // llama.cpp multiplies the queries by each head's matrix of keys, so it holds that transposed.
  const parts = stored.map((part) => (part.name.includes('.attn_k_b.') ? transposedBlocks(part, stacked) : part));
  const size = parts.reduce((sum, part) => sum + sizeOf(part), 0);
  if (parts.every(({ rows }) => rows === 1)) {
    return withWholeValues({ ...coarsest, columns: size }, async () =>
      joinRows(await Promise.all(parts.map(readWhole))),
    );
  }
  const { columns } = parts[0];
  if (parts.some((part) => part.columns !== columns || part.rows % stacked !== 0)) return null;
  const blocks = Array.from({ length: stacked }, (_, block) =>
    parts.map((part) => rowRange(part, (block * part.rows) / stacked, part.rows / stacked)),
  ).flat();
  return withValues({ ...coarsest, rows: size / columns, columns }, async (firstRow, rowCount) => {
    const pieces: Float32Array[] = [];
    let start = 0;
    for (const block of blocks) {
      const [from, to] = [Math.max(firstRow, start), Math.min(firstRow + rowCount, start + block.rows)];
      if (from < to) pieces.push(await block.readRows(from - start, to - from));
      start += block.rows;
    }
    return joinRows(pieces);
  });
}
