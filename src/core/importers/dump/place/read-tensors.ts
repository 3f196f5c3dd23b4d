import type { Model } from '../../../model/model.ts';
import { denseRecording } from '../../../trace/trace.ts';
import { unpair } from '../../recordings.ts';
import { layoutOf, readSomeRows, type RowsArray } from '../layout.ts';
import type { DumpTensor } from './board.ts';
import type { GuidedRun } from './guided-run.ts';
import { hintOf } from './name-hints.ts';

/** A few rows tell steps apart. By the later ones RoPE has turned Q and K, and a fault has had little room to spread. */
const EARLY_TOKENS = [0, 3, 5];

export function canRun({ spec }: Model, tokens: number[]): boolean {
  return tokens.length <= spec.maxPositions && tokens.every((token) => token < spec.vocabSize);
}

/** Ascending. The run must go as far as the last token of each tensor that holds only some rows. */
export function comparedTokens(arrays: readonly RowsArray[], tokenCount: number): number[] {
  const lastTokens = arrays.flatMap((array) => {
    const rowCount = layoutOf(array, tokenCount)?.rowCount ?? tokenCount;
    return rowCount < tokenCount ? [firstTokenOf(array, rowCount, tokenCount) + rowCount - 1] : [];
  });
  const tokens = [...EARLY_TOKENS, ...lastTokens].map((token) => Math.min(token, tokenCount - 1));
  return [...new Set(tokens)].sort((a, b) => a - b);
}

/** Where nothing says otherwise, one row is the last token's. */
function firstTokenOf({ firstRow }: RowsArray, rowCount: number, tokenCount: number): number {
  return firstRow ?? (rowCount === 1 ? tokenCount - 1 : 0);
}

/** Those of the arrays that hold a row a token. */
export async function readTensors(
  arrays: readonly RowsArray[],
  { compared }: GuidedRun,
  tokenCount: number,
  { spec }: Model,
): Promise<DumpTensor[]> {
  const covered = Math.max(...compared) + 1;
  const turned = spec.stages.filter(({ step }) => step?.endsWith('_pre_rope'));
  const tensors: DumpTensor[] = [];
  for (const array of arrays) {
    const layout = layoutOf(array, tokenCount);
    if (!layout) continue;
    const { width, rowCount } = layout;
    const values = await readSomeRows(array, layout, 0, Math.min(covered, rowCount));
    const rows = { firstToken: firstTokenOf(array, rowCount, tokenCount), width, values };
    const headDim = turned.find((stage) => stage.width === width)?.headDim;
    const reordered = headDim ? unpair(denseRecording(values, width), headDim) : null;
    const unpaired = reordered && { ...rows, values: reordered.values };
    tensors.push({ name: array.name, width, rowCount, rows, unpaired, hint: hintOf(array.name), named: null });
  }
  return tensors;
}
