// MLX keeps the codes in NAME.weight as [out, words], with NAME.scales and, in the affine mode, NAME.biases.
import type { StoredTensor } from '../artifact.ts';
import { fieldsOf, isRecord } from '../json.ts';
import { WORD_BITS } from './grids.ts';
import type { CodeKind } from './packing.ts';
import {
  placeScales,
  requireGroupSize,
  requireStoredShape,
  requireWidth,
  rowsOfCodes,
  unsupportedPacking,
  wrongShape,
  type ModuleReader,
} from './stated.ts';

const AFFINE_WIDTHS = [2, 3, 4, 5, 6, 8];

/** Their scales are stored as bytes. */
const FLOAT_MODES = new Map<unknown, { kind: CodeKind; bits: number; scaleType: string }>([
  ['mxfp4', { kind: 'fp4', bits: 4, scaleType: 'F8_E8M0' }],
  ['nvfp4', { kind: 'fp4', bits: 4, scaleType: 'F8_E4M3' }],
  ['mxfp8', { kind: 'fp8', bits: 8, scaleType: 'F8_E8M0' }],
]);

export function mlxReader(config: Record<string, unknown>, tensors: ReadonlyMap<string, StoredTensor>): ModuleReader {
  /** The width at which a module's scales are for groups of the default size. */
  const impliedWidth = (module: string): number => {
    const [words, groups] = ['weight', 'scales'].map((part) => tensors.get(`${module}.${part}`)?.shape.at(-1) ?? NaN);
    return (words * WORD_BITS) / (groups * Number(config.group_size));
  };
  // Some converters mix widths and list only the default. Where no module fits that, it is the default that is wrong.
  const isDefaultUsed = [...tensors.keys()].some(
    (name) => name.endsWith('.scales') && impliedWidth(name.slice(0, -'.scales'.length)) === config.bits,
  );

  return (module) => {
    const tensor = module.find('weight');
    if (tensor?.dtype !== 'U32') return null;
    const own = config[module.name];
    const implied = impliedWidth(module.name);
    const unlisted: Record<string, unknown> = {
      ...config,
      ...(isDefaultUsed && AFFINE_WIDTHS.includes(implied) && { bits: implied }),
    };
    const { mode = 'affine', ...stated } = isRecord(own) ? own : unlisted;
    const float = FLOAT_MODES.get(mode);
    if (!float && mode !== 'affine') throw unsupportedPacking(`MLX's mode is ${JSON.stringify(mode)}`, 'quantization');
    if (fieldsOf(own).global_scale) throw unsupportedPacking(`${module.name} has a global_scale`, 'quantization');

    const bits = requireWidth(stated.bits ?? config.bits, float ? [float.bits] : AFFINE_WIDTHS);
    const rows = rowsOfCodes(tensor, ['U32']);
    const columns = (tensor.shape[tensor.shape.length - 1] * WORD_BITS) / bits;
    if (!Number.isInteger(columns)) throw wrongShape(tensor, `its rows should be whole values of ${bits} bits`);
    const shape = tensor.shape.with(-1, columns);
    const stored = module.require('scales');
    if ((stored.dtype === 'U8') !== Boolean(float)) {
      throw wrongShape(stored, `is stored as ${stored.dtype}, which the mode ${JSON.stringify(mode)} does not use`);
    }
    const sharing = { blockRows: 1, groupSize: requireGroupSize(stated.group_size ?? config.group_size) };
    const placed = placeScales(module, { ...stored, dtype: float?.scaleType ?? stored.dtype }, shape, [sharing]);
    const { scales } = placed;
    const biasShape = shape.with(-1, scales.columns);
    const biases = float ? undefined : module.require('biases');
    if (biases && biases.shape.join() !== stored.shape.join()) requireStoredShape(biases, biasShape);
    return {
      maker: 'MLX',
      kind: float?.kind ?? 'int',
      shape,
      codes: { tensor, rows, columns, bits, along: 'columns' },
      ...placed,
      zeros: 0,
      offsets: biases && { ...scales, tensor: biases },
    };
  };
}
