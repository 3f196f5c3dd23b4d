// The checkpoints that fixtures/packed/generate_packed.py writes, and mistakes planted in their bytes.
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeValues } from '../../src/core/formats/dtypes.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { valueCount } from '../../src/core/formats/shape.ts';
import { transpose } from '../../src/core/integrity/compare/matrix.ts';
import { locate } from '../../src/main/files/disk.ts';
import { fixture } from './fixtures.ts';
import { copyOf, editJson } from './variants.ts';

export const PACKED_SOURCE = fixture('packed', 'source');
export const MAKERS = readdirSync(fixture('packed')).filter((name) => !/\.|^source$|^__/.test(name));

export interface RawTensor {
  dtype: string;
  shape: number[];
  data: Uint8Array;
}

export interface Planting {
  /** Changes each tensor whose name matches. Null drops it. */
  tensors?: [RegExp, (tensor: RawTensor) => RawTensor | null];
  /** Is merged into the quantization settings. */
  settings?: Record<string, unknown>;
}

export async function planted(folder: string, { tensors: edit, settings }: Planting) {
  const path = copyOf(folder);
  const tensors = [];
  for (const { name, dtype, shape, bytes } of (await openArtifact(await locate(folder))).tensors.values()) {
    const stored = { dtype, shape, data: new Uint8Array(await bytes.read(0, bytes.size)) };
    const edited = edit?.[0].test(name) ? edit[1](stored) : stored;
    if (edited) tensors.push({ name, ...edited });
  }
  writeFileSync(join(path, 'model.safetensors'), writeSafetensors(tensors));
  editJson(join(path, 'config.json'), (config) => {
    for (const key of ['quantization', 'quantization_config']) Object.assign(config[key] ?? {}, settings);
  });
  return path;
}

export function changingValues(change: (values: Float32Array, shape: number[]) => Float32Array) {
  return ({ dtype, shape, data }: RawTensor) => {
    const values = change(decodeValues(dtype, data, valueCount(shape)), shape);
    return { dtype: 'F32', shape, data: new Uint8Array(values.buffer) };
  };
}

export function changingWords(change: (word: number, index: number) => number) {
  return (tensor: RawTensor) => ({
    ...tensor,
    data: new Uint8Array(new Uint32Array(tensor.data.buffer).map(change).buffer),
  });
}

/** Nibble i of each word becomes its nibble `from[i]`. */
function movingNibbles(from: number[]) {
  return changingWords((word) =>
    from.reduce((moved, slot, index) => moved | (((word >>> (4 * slot)) & 15) << (4 * index)), 0),
  );
}

const inverting = changingValues((values) => values.map((value) => 1 / value));
const transposing = changingValues((values, shape) => transpose(values, shape[1]));
const QWEIGHT_AND_ZEROS = /\.(qweight|qzeros)$/;

/** What is planted, in whose files, and the words that must name it. */
export const MISTAKES: [what: string, maker: string, planting: Planting, named: string][] = [
  ['v1 zero points labelled v2', 'gptq', { settings: { checkpoint_format: 'gptq_v2' } }, 'zero point off by one'],
  ['v2 zero points labelled v1', 'gptq-v2-3', { settings: { checkpoint_format: 'gptq' } }, 'zero point off by one'],
  [
    "one matrix's AWQ zero points less one",
    'awq',
    { tensors: [/1\.mlp\.up_proj\.qzeros/, changingWords((word) => word - 0x11111111)] },
    'zero point off by one',
  ],
  [
    'AWQ in plain order',
    'awq',
    { tensors: [QWEIGHT_AND_ZEROS, movingNibbles([0, 4, 1, 5, 2, 6, 3, 7])] },
    'packing order',
  ],
  ["GPTQ in AWQ's order", 'gptq', { tensors: [/qweight$/, movingNibbles([0, 2, 4, 6, 1, 3, 5, 7])] }, 'packing order'],
  [
    'nibbles swapped',
    'mlx-mxfp4',
    { tensors: [/proj\.weight$/, movingNibbles([1, 0, 3, 2, 5, 4, 7, 6])] },
    'packing order',
  ],
  [
    'words from the top down',
    'ct-awq',
    { tensors: [/weight_packed$/, movingNibbles([7, 6, 5, 4, 3, 2, 1, 0])] },
    'packing order',
  ],
  [
    'g_idx in plain order',
    'gptq-act-order',
    { tensors: [/g_idx$/, changingWords((_, column) => column >> 5)] },
    'g_idx ignored',
  ],
  ['block scales inverted', 'fp8-block', { tensors: [/scale_inv$/, inverting] }, 'scales inverted'],
  ['tensor scales inverted', 'ct-fp8-tensor', { tensors: [/weight_scale$/, inverting] }, 'scales inverted'],
  ['the global scale inverted', 'ct-nvfp4', { tensors: [/weight_global_scale$/, inverting] }, 'scales inverted'],
  ['group scales transposed', 'ct-gptq', { tensors: [/weight_scale$/, transposing] }, 'scales transposed'],
  ['block scales transposed', 'fp8-block', { tensors: [/scale_inv$/, transposing] }, 'scales transposed'],
  ['too large a group size', 'mlx-4', { settings: { group_size: 64 } }, 'group size'],
  ['too large a group size in AWQ', 'awq', { settings: { group_size: 128 } }, 'group size'],
];
