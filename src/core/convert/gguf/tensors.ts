import { requireStorageType } from '../../formats/dtypes.ts';
import { settingsOf } from '../../model/graph/read-settings.ts';
import type { Model } from '../../model/model.ts';
import { ropeDivisors } from '../../model/rope.ts';
import { GGUF_ROPE_DIVISORS } from '../../model/settings/gguf-rope.ts';
import type { ModelSpec } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import type { Layout } from '../../model/weights/layout.ts';
import { unpairedIndex } from '../../model/weights/pair-order.ts';
import { tensorsFor } from '../../model/weights/tensor-names.ts';
import { mappedVector, pickedRows } from '../../model/weights/views.ts';
import type { EncodedType } from '../encode.ts';
import type { ConversionSettings, PlannedTensor, RowSource } from '../plan.ts';

/** The model's weights in llama.cpp's names, order of rows and conventions. */
export function planGgufTensors({ spec, weights, layout }: Model, settings: ConversionSettings): PlannedTensor[] {
  // GPT-2's Q, K and V share a name, and the weights list them in that order.
  const byTensor = Map.groupBy(weights.values(), ({ name }) => tensorsFor(layout, name, 'gguf')[0].tensor);
  const tensors = [...byTensor].map(([name, group]): PlannedTensor => {
    const [first] = group;
    const isVector = first.stored.shape.length === 1;
    const shape = isVector ? [group.length * first.columns] : [group.length * first.rows, first.columns];
    const dtype = isVector ? 'F32' : matrixType(first, settings);
    return { name, dtype, shape, parts: group.map((weight) => inGgufConventions(weight, layout)) };
  });
  return [...divisorTensors(spec), ...tensors];
}

function matrixType({ name, columns, stored }: Weight, { type, keepWide }: ConversionSettings): EncodedType {
  // llama.cpp adds the position table to F32 activations as it is.
  if (name === 'embed_positions.weight' || keepWide.has(stored.name)) return 'F32';
  // GGUF cannot pad a row to whole blocks.
  return columns % requireStorageType(type).blockValues === 0 ? type : 'F16';
}

function inGgufConventions(weight: Weight, layout: Layout): RowSource {
  const headDim = tensorsFor(layout, weight.name, 'gguf')[0].place.pairedHeadDim;
  const addedOffset = layout.weights.get(weight.name)?.normOffset ?? 0;
  const { rows, columns } = weight;
  if (addedOffset !== 0) return mappedVector(weight, columns, (values, index) => values[index] + addedOffset);
  if (headDim === undefined) return weight;
  if (rows === 1) return mappedVector(weight, columns, (values, index) => values[unpairedIndex(index, headDim)]);
  return pickedRows(weight, rows, (row) => unpairedIndex(row, headDim));
}

/** GGUF has no keys for llama3 scaling: it stores what divides each frequency, and only llama.cpp's Llama reads that. */
function divisorTensors(spec: ModelSpec): PlannedTensor[] {
  const [{ rope }] = settingsOf(spec).layers;
  if (spec.family !== 'llama' || rope?.scaling.type !== 'llama3') return [];
  const divisors = Float32Array.from(ropeDivisors(rope));
  const part = { rows: 1, columns: divisors.length, readRows: async () => divisors };
  return [{ name: GGUF_ROPE_DIVISORS, dtype: 'F32', shape: [divisors.length], parts: [part] }];
}
