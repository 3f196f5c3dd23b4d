// Parts of tensors, and which part of its inputs an operation needs for a part of its output.
import type { Operation } from '../model/graph/settings.ts';
import { kvHeadOf } from '../reference/operations/plain-attention.ts';
import type { Stage } from '../reference/stages.ts';
import { rowOfToken } from '../trace/rows.ts';
import type { DenseRecording } from '../trace/trace.ts';

export type Span = [first: number, end: number];

/** A part of a [tokens, width] tensor. */
export interface TensorWindow {
  tokens: Span;
  columns: Span;
}

/** Each column of their output comes from the same column of their inputs. */
const COLUMNWISE: Operation[] = ['activation', 'sum', 'scale', 'softcap', 'copy', 'convolution'];
const RECURRENT: Operation[] = ['convolution', 'delta_rule'];

export function lengthOf([first, end]: Span): number {
  return end - first;
}

export function covering(first: TensorWindow, second: TensorWindow): TensorWindow {
  const hull = (one: Span, other: Span): Span => [Math.min(one[0], other[0]), Math.max(one[1], other[1])];
  return { tokens: hull(first.tokens, second.tokens), columns: hull(first.columns, second.columns) };
}

/** [tokens, columns]. The recording must have each of the tokens. */
export function valuesIn(recording: DenseRecording, { tokens, columns }: TensorWindow): Float32Array {
  const values = new Float32Array(lengthOf(tokens) * lengthOf(columns));
  for (let token = tokens[0]; token < tokens[1]; token++) {
    const row = rowOfToken(recording, token) as Float32Array;
    values.set(row.subarray(...columns), (token - tokens[0]) * lengthOf(columns));
  }
  return values;
}

/** The fewest columns that the stage can compute apart from the rest. */
export function unitOf(stage: Stage): number {
  const { operation, width, headDim, weights } = stage;
  if (operation === 'linear' || operation === 'embed' || COLUMNWISE.includes(operation)) return 1;
  if (operation === 'rope' || operation === 'attention') return headDim ?? width;
  return operation === 'norm' ? (weights[0]?.columns ?? headDim ?? width) : width;
}

/** What the stage has to compute, so as to give `wanted`. */
export function windowComputed(stage: Stage, wanted: TensorWindow, tokenCount: number): TensorWindow {
  const unit = unitOf(stage);
  const columns: Span = [unit * Math.floor(wanted.columns[0] / unit), unit * Math.ceil(wanted.columns[1] / unit)];
  const isWhole = stage.operation === 'module' || stage.operation === 'pool';
  const tokens: Span = RECURRENT.includes(stage.operation) ? [0, wanted.tokens[1]] : wanted.tokens;
  // Query heads share KV heads, so they are kept one at a time or all together.
  const hasSeveralHeads = stage.operation === 'attention' && lengthOf(columns) > unit;
  return { tokens: isWhole ? [0, tokenCount] : tokens, columns: hasSeveralHeads ? [0, stage.width] : columns };
}

/** What it then reads of each input. `widths` are the inputs' own. */
export function windowsRead(stage: Stage, own: TensorWindow, widths: number[], tokenCount: number): TensorWindow[] {
  const whole = widths.map((width): TensorWindow => ({ tokens: own.tokens, columns: [0, width] }));
  if (stage.operation !== 'attention') {
    const keepsColumns = [...COLUMNWISE, 'rope', 'norm'].includes(stage.operation);
    return keepsColumns ? widths.map(() => own) : whole;
  }
  const { settings } = stage;
  const cached: Span = [0, settings.causal ? own.tokens[1] : tokenCount];
  const head = own.columns[0] / unitOf(stage);
  return widths.map((width, index) => {
    const tokens = index === 0 ? own.tokens : cached;
    if (lengthOf(own.columns) === stage.width) return { tokens, columns: [0, width] };
    const size = width / (index === 0 ? settings.numHeads : settings.numKvHeads);
    const first = size * (index === 0 ? head : kvHeadOf(head, settings, settings.kvMapping));
    return { tokens, columns: [first, first + size] };
  });
}
