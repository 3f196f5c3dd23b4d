// compressed-tensors, and the FP8 checkpoints of Transformers and vLLM. Codes are [out, in] in NAME.weight, or packed
// along the inputs in NAME.weight_packed. Either way NAME.weight_scale multiplies, and so does NAME.weight_scale_inv.
import type { StoredTensor } from '../artifact.ts';
import { fieldsOf, type JsonObject } from '../json.ts';
import { isCount, valueCount } from '../shape.ts';
import { readGroupIndex } from './gptq.ts';
import { allValues, WORD_BITS } from './grids.ts';
import type { InputRounding, CodeKind, Packing } from './packing.ts';
import {
  placeScales,
  requireGroupSize,
  requireStoredShape,
  requireWidth,
  rowsOfCodes,
  unsupportedPacking,
  wrongShape,
  type ModuleReader,
  type PackedModule,
  type Sharing,
} from './stated.ts';

interface Scheme extends Sharing {
  bits: number;
  isFloat: boolean;
  isSymmetric: boolean;
  isActOrder: boolean;
  activations?: InputRounding;
}

const BYTE_KINDS = new Map<string, CodeKind>([
  ['I8', 'signed'],
  ['F8_E4M3', 'fp8'],
  ['F8_E5M2', 'fp8-e5m2'],
]);
const FORMATS = /^(dense|mixed-precision|(int|float|naive|pack|mxfp8|nvfp4-pack|mxfp4-pack)-quantized)$/;
const BY_TENSOR = { blockRows: Infinity, groupSize: Infinity };
const BY_CHANNEL = { blockRows: 1, groupSize: Infinity };

export function fp8Reader(config: JsonObject): ModuleReader {
  const sharings = config.weight_block_size ? [blockOf(config.weight_block_size)] : [BY_TENSOR, BY_CHANNEL];
  const rest = { bits: 8, isFloat: true, isSymmetric: true, isActOrder: false, activations: 'fp8' } as const;
  const schemes = sharings.map((sharing) => ({ ...sharing, ...rest }));
  return (module) => readModule(module, 'scaled', schemes);
}

export function compressedTensorsReader(config: JsonObject): ModuleReader {
  const groups = Object.values(fieldsOf(config.config_groups)).map(fieldsOf);
  for (const { format } of [config, ...groups]) {
    if (format && !FORMATS.test(String(format))) throw unsupportedPacking(`their format is ${JSON.stringify(format)}`);
  }
  const { format: sparsity = 'dense' } = fieldsOf(config.sparsity_config);
  if (sparsity !== 'dense') throw unsupportedPacking(`they are sparse, as ${JSON.stringify(sparsity)}`);
  if (Object.keys(fieldsOf(config.transform_config)).length > 0) {
    throw unsupportedPacking('they were rotated before they were quantized (transform_config)');
  }
  const schemes = groups.filter(({ weights }) => weights).map(readScheme);
  return (module) => readModule(module, 'compressed-tensors', schemes);
}

function blockOf(sizes: unknown): Sharing {
  const [rows, columns]: unknown[] = Array.isArray(sizes) ? sizes : [];
  return { blockRows: requireGroupSize(rows), groupSize: requireGroupSize(columns) };
}

function readScheme(group: JsonObject): Scheme {
  const weights = fieldsOf(group.weights);
  const inputs = fieldsOf(group.input_activations);
  const ofIntegers = inputs.strategy === 'tensor' ? 'int8-tensor' : 'int8';
  return {
    ...sharingOf(weights),
    bits: requireWidth(weights.num_bits, [1, 2, 3, 4, 5, 6, 7, 8]),
    isFloat: weights.type === 'float',
    isSymmetric: weights.symmetric !== false,
    isActOrder: ['group', 'dynamic', true].includes(weights.actorder as string),
    ...(inputs.num_bits === 8 && { activations: inputs.type === 'float' ? 'fp8' : ofIntegers }),
    ...(Number(inputs.num_bits) < 8 && { activations: 'narrower' }),
  };
}

function sharingOf({ strategy, group_size: groupSize, block_structure: block }: JsonObject): Sharing {
  if (strategy === 'tensor') return BY_TENSOR;
  if (strategy === 'channel') return BY_CHANNEL;
  if (strategy === 'block') return blockOf(block);
  if (strategy === 'group' || strategy === 'tensor_group') {
    return { blockRows: 1, groupSize: requireGroupSize(groupSize) };
  }
  throw unsupportedPacking(`their strategy is ${JSON.stringify(strategy ?? null)}`);
}

/** The settings name their modules by patterns. A module's types and shapes tell which of them are its own. */
async function readModule(module: PackedModule, maker: string, all: Scheme[]): Promise<Packing | null> {
  const packed = module.find('weight_packed');
  const tensor = packed ?? module.find('weight');
  const packedKind = packed?.dtype === 'U8' ? 'fp4' : 'int';
  const kind = packed ? packedKind : BYTE_KINDS.get(tensor?.dtype ?? '');
  if (!tensor || !kind) return null;
  const rows = rowsOfCodes(tensor, packed ? ['U8', 'I32'] : [tensor.dtype]);
  const stored = tensor.shape[tensor.shape.length - 1];
  const columns = kind === 'int' ? await statedColumns(module) : stored * (kind === 'fp4' ? 2 : 1);
  const schemes = all.filter(({ bits, isFloat }) => {
    if (kind === 'int') return !isFloat && Math.ceil((columns * bits) / WORD_BITS) === stored;
    return kind === 'signed' ? !isFloat : isFloat && bits === (kind === 'fp4' ? 4 : 8);
  });
  if (schemes.length === 0) throw wrongShape(tensor, `no width and type in the settings give that in ${tensor.dtype}`);

  const shape = tensor.shape.with(-1, columns);
  const scale = module.require(module.find('weight_scale_inv') ? 'weight_scale_inv' : 'weight_scale');
  const sharings = schemes.map(({ blockRows, groupSize }) => ({ blockRows, groupSize }));
  const placed = placeScales(module, scale.dtype === 'U8' ? { ...scale, dtype: 'F8_E8M0' } : scale, shape, sharings);
  const own = schemes.filter(
    ({ blockRows, groupSize }) => blockRows === placed.blockRows && groupSize === placed.groupSize,
  );
  const bits = kind === 'signed' ? 8 : own[0].bits;
  const hasDivisor = kind === 'fp4' && scale.dtype === 'F8_E4M3';
  const packing: Packing = {
    maker,
    kind,
    shape,
    codes: { tensor, rows, columns, bits, along: 'columns' },
    ...placed,
    zeros: kind === 'int' ? 2 ** (bits - 1) : 0,
    divisor: hasDivisor ? oneNumber(module.require('weight_global_scale')) : undefined,
    isCalibrated: !own[0].isFloat,
    activations: own[0].activations,
  };
  const hasZeros = own.every(({ isSymmetric }) => !isSymmetric) || module.find('weight_zero_point');
  const ordering = {
    isActOrder: own.every(({ isActOrder }) => isActOrder),
    isInOrder: own.every(({ isActOrder }) => !isActOrder),
  };
  return {
    ...packing,
    zeros: hasZeros ? zerosOf(module.require('weight_zero_point'), packing) : packing.zeros,
    groupIndex: await readGroupIndex(module, 'weight_g_idx', packing, ordering),
  };
}

async function statedColumns(module: PackedModule): Promise<number> {
  const tensor = module.require('weight_shape');
  const columns = (await allValues(tensor)).at(-1);
  if (isCount(columns) && columns > 0) return columns;
  throw wrongShape(tensor, "it should hold the matrix's shape");
}

function oneNumber(tensor: StoredTensor): StoredTensor {
  return valueCount(tensor.shape) === 1 ? tensor : requireStoredShape(tensor, [1]);
}

function zerosOf(tensor: StoredTensor, { kind, codes: { bits }, scales, shape }: Packing): Packing['zeros'] {
  const { rows, columns } = scales;
  if (kind !== 'int') {
    if (valueCount(tensor.shape) !== rows * columns) requireStoredShape(tensor, [rows, columns]);
    return { tensor, rows, columns };
  }
  if (tensor.dtype !== 'I32' || shape.length > 2) {
    throw unsupportedPacking(`${tensor.name} is not packed into words as one matrix's zero points are`);
  }
  requireStoredShape(tensor, [Math.ceil((rows * bits) / WORD_BITS), columns]);
  return { tensor, rows, columns, bits, along: 'rows' };
}
