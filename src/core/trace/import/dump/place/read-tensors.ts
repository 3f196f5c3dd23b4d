import type { PlainArray } from '../../../../formats/plain-array.ts';
import type { Model } from '../../../../model/model.ts';
import { denseRecording } from '../../../trace.ts';
import { unpair } from '../../recordings.ts';
import { layoutOf, readRows } from '../layout.ts';
import type { Tensor } from './board.ts';
import type { GuidedRun } from './guided-run.ts';
import { hintOf } from './name-hints.ts';

/** A few rows tell steps apart. By the later ones RoPE has turned Q and K, and a fault has had little room to spread. */
const EARLY_TOKENS = [0, 3, 5];

export function canRun({ spec }: Model, tokens: number[]): boolean {
  return tokens.length <= spec.maxPositions && tokens.every((token) => token < spec.vocabSize);
}

/** Ascending. A tensor of one row is the last token's, so the run must then go that far. */
export function comparedTokens(arrays: readonly PlainArray[], tokenCount: number): number[] {
  const hasLastRow = arrays.some((array) => layoutOf(array, tokenCount)?.rowCount === 1);
  const tokens = [...EARLY_TOKENS, ...(hasLastRow ? [Infinity] : [])];
  return [...new Set(tokens.map((token) => Math.min(token, tokenCount - 1)))];
}

/** Those of the arrays that hold a row a token. */
export async function readTensors(
  arrays: readonly PlainArray[],
  { compared }: GuidedRun,
  tokenCount: number,
  { spec }: Model,
): Promise<Tensor[]> {
  const covered = Math.max(...compared) + 1;
  const pairedWidths = [spec.numHeads, spec.numKvHeads].map((heads) => heads * spec.headDim);
  const tensors: Tensor[] = [];
  for (const array of arrays) {
    const layout = layoutOf(array, tokenCount);
    if (!layout) continue;
    const { width, rowCount } = layout;
    const values = (await readRows(array, layout)).slice(0, covered * width);
    const rows = { firstToken: rowCount === 1 ? tokenCount - 1 : 0, width, values };
    const reordered = pairedWidths.includes(width) ? unpair(denseRecording(values, width), spec.headDim) : null;
    const unpaired = reordered && { ...rows, values: reordered.values };
    tensors.push({ name: array.name, width, rowCount, rows, unpaired, hint: hintOf(array.name), named: null });
  }
  return tensors;
}
