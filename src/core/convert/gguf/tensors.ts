import { storageType } from '../../formats/dtypes.ts';
import { familyNamed } from '../../model/families/index.ts';
import type { Network } from '../../model/model.ts';
import { ropeDivisors } from '../../model/rope.ts';
import { GGUF_ROPE_DIVISORS } from '../../model/settings/from-gguf.ts';
import type { ModelSpec } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import { ggufTensorName, namingOf, splitWeightName } from '../../model/weights/tensor-names.ts';
import { pairedIndex } from '../../model/weights/views.ts';
import type { EncodedType } from '../encode.ts';
import type { ConversionSettings, PlannedTensor, Rows } from '../plan.ts';

/** The model's weights in llama.cpp's names, order of rows and conventions. */
export function planGgufTensors({ spec, weights }: Network, settings: ConversionSettings): PlannedTensor[] {
  const naming = namingOf(spec);
  // GPT-2's Q, K and V share a name, and the weights list them in that order.
  const byTensor = Map.groupBy(weights.values(), ({ name }) => ggufTensorName(name, naming));
  const tensors = [...byTensor].map(([name, group]): PlannedTensor => {
    const [first] = group;
    const isVector = first.stored.shape.length === 1;
    const shape = isVector ? [group.length * first.columns] : [group.length * first.rows, first.columns];
    const dtype = isVector ? 'F32' : matrixType(first, settings);
    return { name, dtype, shape, parts: group.map((weight) => inGgufConventions(weight, spec)) };
  });
  return [...divisorTensors(spec), ...tensors];
}

function matrixType({ name, columns, stored }: Weight, { type, keepWide }: ConversionSettings): EncodedType {
  // llama.cpp adds the position table to F32 activations as it is.
  if (name === 'embed_positions.weight' || keepWide.has(stored.name)) return 'F32';
  // GGUF cannot pad a row to whole blocks.
  return columns % (storageType(type)?.blockValues ?? 1) === 0 ? type : 'F16';
}

function inGgufConventions(weight: Weight, spec: ModelSpec): Rows {
  const { module, kind } = splitWeightName(weight.name);
  const { rows, columns } = weight;
  const offset = module.endsWith('_norm') && kind === 'weight' ? (spec.finalNorm?.weightOffset ?? 0) : 0;
  if (offset !== 0)
    return { rows, columns, readRows: async () => (await weight.readRows(0, 1)).map((value) => value + offset) };
  if (!familyNamed(spec.family).ggufPairsRows || (module !== 'q_proj' && module !== 'k_proj')) return weight;

  const { headDim } = spec;
  if (kind === 'bias')
    return { rows, columns, readRows: async () => pairOutputs(await weight.readRows(0, 1), 1, headDim) };
  return {
    rows,
    columns,
    async readRows(firstRow, rowCount) {
      const skipped = firstRow % headDim;
      const heads = await weight.readRows(firstRow - skipped, Math.ceil((skipped + rowCount) / headDim) * headDim);
      return pairOutputs(heads, columns, headDim).subarray(skipped * columns, (skipped + rowCount) * columns);
    },
  };
}

/** Moves whole heads, of `width` values an output, from half-split to adjacent-pair order. */
function pairOutputs(values: Float32Array, width: number, headDim: number): Float32Array {
  const paired = new Float32Array(values.length);
  for (let output = 0; output < values.length / width; output++) {
    paired.set(values.subarray(output * width, (output + 1) * width), pairedIndex(output, headDim) * width);
  }
  return paired;
}

/** GGUF has no keys for llama3 scaling: it stores what divides each frequency, and only llama.cpp's Llama reads that. */
function divisorTensors({ family, layers: [{ rope }] }: ModelSpec): PlannedTensor[] {
  if (family !== 'llama' || rope?.scaling.type !== 'llama3') return [];
  const divisors = Float32Array.from(ropeDivisors(rope));
  const part = { rows: 1, columns: divisors.length, readRows: async () => divisors };
  return [{ name: GGUF_ROPE_DIVISORS, dtype: 'F32', shape: [divisors.length], parts: [part] }];
}
