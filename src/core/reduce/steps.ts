// The operations of a reproducer as check.py reads them: plain settings, and weights cut to the columns that are kept.
import { allFinite } from '../compute/arrays.ts';
import type { Sequence } from '../diagnosis/judging/evaluator.ts';
import type { TensorToWrite } from '../formats/safetensors/write.ts';
import type { Operation } from '../model/graph/settings.ts';
import { positionOf, ropeAmplitude, ropeFrequencies } from '../model/rope.ts';
import { lookUpRow, readWhole, type Weight } from '../model/weight.ts';
import type { Stage } from '../reference/stages.ts';
import { consecutiveRows } from '../trace/trace.ts';
import { lengthOf, unitOf, type Span, type TensorWindow } from './window.ts';

/** A value, and which part of the runtime's whole tensor it is. */
export interface NamedWindow extends TensorWindow {
  name: string;
}

export interface ReproducerStep extends NamedWindow {
  operation: Operation;
  settings: object;
  reads: NamedWindow[];
  /** The names of its tensors in the file, each matrix before its bias. */
  weights: string[];
}

/** F16 may move a weight by this share, which only its least values feel: far less than F32 arithmetic does. */
const HARMLESS_ROUNDING = 2e-8;

export function f32Tensor(name: string, shape: number[], data: Float32Array): TensorToWrite {
  return { name, dtype: 'F32', shape, data };
}

/** NumPy has no BF16, but F16 holds nearly every BF16 weight as it is. */
function narrowed(tensor: TensorToWrite): TensorToWrite {
  const values = tensor.data as Float32Array;
  const halves = new Float16Array(values);
  let errors = 0;
  let squares = 0;
  for (let index = 0; index < values.length; index++) {
    errors += (halves[index] - values[index]) ** 2;
    squares += values[index] ** 2;
  }
  const fits = allFinite(values) && errors <= HARMLESS_ROUNDING ** 2 * squares;
  return fits ? { ...tensor, dtype: 'F16', data: halves } : tensor;
}

function tokensIn({ tokens }: TensorWindow): number[] {
  return consecutiveRows(tokens[0], lengthOf(tokens));
}

/** Where a token's angles depend on the length of its pass, the frequencies are those of the last one kept. */
export function plainSettings(stage: Stage, own: TensorWindow, { promptTokens }: Sequence): object {
  switch (stage.operation) {
    case 'module':
      return {};
    case 'norm':
      return { ...stage.settings, size: unitOf(stage) };
    case 'attention':
      return lengthOf(own.columns) < stage.width ? { ...stage.settings, numHeads: 1, numKvHeads: 1 } : stage.settings;
    case 'rope': {
      const positions = tokensIn(own).map((token) => positionOf(token, stage.settings.positions));
      return {
        ...stage.settings,
        headDim: unitOf(stage),
        positions,
        amplitudes: positions.map((position) => ropeAmplitude(stage.settings, position)),
        frequencies: ropeFrequencies(stage.settings, Math.max(promptTokens, own.tokens[1])),
      };
    }
    default:
      return stage.settings ?? {};
  }
}

/** The part of a weight that a window needs. */
export interface WeightPart {
  name: string;
  shape: number[];
  read(): Promise<Float32Array>;
}

export async function weightTensor({ name, shape, read }: WeightPart): Promise<TensorToWrite> {
  const tensor = f32Tensor(name, shape, await read());
  return shape.length > 1 ? narrowed(tensor) : tensor;
}

/** `inputs` are the stage's own, cut to what it reads. */
export function weightParts(
  stage: Stage,
  own: TensorWindow,
  inputs: Float32Array[],
  { tokens }: Sequence,
): WeightPart[] {
  const { weights } = stage;
  if (stage.operation === 'embed') {
    const { positions } = stage.settings;
    const ids = tokensIn(own).map((token) => tokens[token]);
    const places = positions ? [tokensIn(own).map((token) => positionOf(token, positions))] : [];
    return [ids, ...places].map((rows, index) => tableRows(weights[index], rows, own.columns));
  }
  if (stage.operation === 'experts') {
    const { count } = stage.settings;
    const used = new Set([...inputs[1].keys()].filter((at) => inputs[1][at] !== 0).map((at) => at % count));
    return weights.filter(({ name }) => used.has(Number(/experts\.(\d+)\./.exec(name)?.[1]))).map((one) => cut(one));
  }
  if (lengthOf(own.columns) === stage.width) return weights.map((weight) => cut(weight));
  if (stage.operation === 'attention') {
    return weights.map((sinks) => cut(sinks, own.columns.map((column) => column / unitOf(stage)) as Span));
  }
  const outputsOf = ({ rows, columns }: Weight): number => (rows > 1 ? rows : columns);
  return weights.map((weight) => cut(weight, outputsOf(weight) === stage.width ? own.columns : undefined));
}

/** Some rows of a matrix, or some values of a vector. */
function cut(weight: Weight, outputs?: Span): WeightPart {
  const { name, rows, columns } = weight;
  if (rows === 1) {
    const kept = outputs ?? [0, columns];
    return { name, shape: [lengthOf(kept)], read: async () => (await readWhole(weight)).subarray(...kept) };
  }
  const kept = outputs ?? [0, rows];
  return { name, shape: [lengthOf(kept), columns], read: () => weight.readRows(kept[0], lengthOf(kept)) };
}

/** The rows that are looked up, one for each token. */
function tableRows(table: Weight, rows: number[], columns: Span): WeightPart {
  async function read(): Promise<Float32Array> {
    const values = new Float32Array(rows.length * lengthOf(columns));
    for (const [index, row] of rows.entries()) {
      values.set((await lookUpRow(table, row)).subarray(...columns), index * lengthOf(columns));
    }
    return values;
  }
  return { name: table.name, shape: [rows.length, lengthOf(columns)], read };
}
