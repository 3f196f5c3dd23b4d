// GPTQ and AWQ keep NAME.qweight, NAME.qzeros and NAME.scales, all with the outputs last. GPTQ packs neighbouring
// inputs into a word, and AWQ neighbouring outputs, in an order of its own. AutoRound writes either.
import type { StoredTensor } from '../artifact.ts';
import { fieldsOf, type JsonObject } from '../json.ts';
import { allValues, readBitGrid, WORD_BITS } from './grids.ts';
import type { BitGrid, Packing } from './packing.ts';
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
} from './stated.ts';

type Form = 'gptq' | 'gptq_v2' | 'awq';

const WIDTHS = { gptq: [2, 3, 4, 8], gptq_v2: [2, 3, 4, 8], awq: [4] };
const AUTO_ROUND_FORMS = new Map<unknown, Form>([
  ['auto_round:auto_gptq', 'gptq'],
  ['auto_round:gptq', 'gptq'],
  ['auto_round:gptqmodel', 'gptq_v2'],
  ['auto_round', 'gptq_v2'],
  ['auto_round:auto_awq', 'awq'],
  ['auto_round:awq', 'awq'],
]);

export function gptqReader(config: JsonObject): ModuleReader {
  const form = config.checkpoint_format ?? config.format ?? 'gptq';
  if (config.is_marlin_format || (form !== 'gptq' && form !== 'gptq_v2')) {
    throw unsupportedPacking(
      `GPTQ's checkpoint_format is ${config.is_marlin_format ? 'marlin' : JSON.stringify(form)}`,
    );
  }
  return readerOf('GPTQ', form, config);
}

export function awqReader(config: JsonObject): ModuleReader {
  const version = String(config.version ?? config.format ?? 'gemm').toLowerCase();
  if (version !== 'gemm') throw unsupportedPacking(`AWQ's version is "${version}", not "gemm"`);
  return readerOf('AWQ', 'awq', { ...config, sym: config.zero_point === false });
}

export function autoRoundReader(config: JsonObject): ModuleReader {
  const stated = config.packing_format ?? config.backend;
  const form = AUTO_ROUND_FORMS.get(stated);
  if (!form) throw unsupportedPacking(`AutoRound's packing_format is ${JSON.stringify(stated ?? null)}`);
  return readerOf('AutoRound', form, config);
}

function readerOf(maker: string, form: Form, config: JsonObject): ModuleReader {
  if (config.rotation) throw unsupportedPacking('they were rotated before they were quantized');
  // Modules with settings of their own are named by patterns. Their shapes tell which settings are theirs.
  const overrides = Object.values({ ...fieldsOf(config.dynamic), ...fieldsOf(config.extra_config) }).map(fieldsOf);
  const schemes = [config, ...overrides.map((own) => ({ ...config, ...own }))];
  const usualBits = requireWidth(config.bits, WIDTHS[form]);
  const sizes = new Set(schemes.map((scheme) => requireGroupSize(scheme.group_size)));
  const sharings = [...sizes].map((groupSize) => ({ blockRows: 1, groupSize }));
  const allState = (key: string, value: boolean): boolean => schemes.every((scheme) => scheme[key] === value);
  const [isSymmetric, isInOrder, isActOrder] = [
    allState('sym', true),
    allState('desc_act', false),
    allState('desc_act', true),
  ];

  return async (module) => {
    if (module.name.endsWith('.act') && module.find('scales')) {
      throw unsupportedPacking(`${module.name}.scales divides an activation, which the architecture does not`);
    }
    const tensor = module.find('qweight');
    if (!tensor) return null;
    const [height, width] = [rowsOfCodes(tensor, ['I32', 'U32']), tensor.shape[1]];
    if (tensor.shape.length > 2) throw wrongShape(tensor, 'it should be one matrix');
    const isAwq = form === 'awq';
    const storedZeros = module.require('qzeros');
    rowsOfCodes(storedZeros, ['I32', 'U32']);
    const implied = isAwq ? usualBits : (storedZeros.shape[1] * WORD_BITS) / width;
    const bits = schemes.some((scheme) => scheme.bits === implied) ? requireWidth(implied, WIDTHS[form]) : usualBits;
    const shape = isAwq ? [(width * WORD_BITS) / bits, height] : [width, (height * WORD_BITS) / bits];
    const [rows, columns] = shape;
    if (!Number.isInteger(columns)) throw wrongShape(tensor, `it should hold whole values of ${bits} bits`);

    const placed = placeScales(module, module.require('scales'), shape, sharings, true);
    const groups = placed.scales.columns;
    requireStoredShape(storedZeros, [groups, Math.ceil((rows * bits) / WORD_BITS)]);
    const common = { rows, bits, isTransposed: true, order: isAwq ? 'interleaved' : 'sequential' } as const;
    const zeros: BitGrid = {
      ...common,
      tensor: storedZeros,
      columns: groups,
      along: 'rows',
      isLessOne: form === 'gptq',
    };
    if (isSymmetric) await checkSymmetricZeros(module, zeros);
    const codes: BitGrid = { ...common, tensor, columns, along: isAwq ? 'rows' : 'columns' };
    const packing: Packing = { maker, kind: 'int', shape, codes, ...placed, zeros, isCalibrated: true };
    const groupIndex = await readGroupIndex(module, 'g_idx', packing, { isInOrder, isActOrder });
    return { ...packing, groupIndex };
  };
}

/** In a symmetric quantization every zero point is the middle code. */
async function checkSymmetricZeros(module: PackedModule, zeros: BitGrid): Promise<void> {
  const points = new Set(await readBitGrid(zeros, 0, Math.min(zeros.rows, WORD_BITS)));
  const [point] = points;
  const middle = 2 ** (zeros.bits - 1);
  if (points.size > 1 || Math.abs(point - middle) !== 1) return;
  module.flaws.push({
    code: 'setting-mismatch',
    tensor: zeros.tensor,
    problem: `has its zero points off by one: they read as ${point}, where a symmetric quantization has ${middle}`,
    remedy: 'The format "gptq" stores each less one, and "gptq_v2" as it is. Fix checkpoint_format, or pack again.',
  });
}

/** Undefined where the columns lie in the order of their groups. `stated` is what the settings say of every module. */
export async function readGroupIndex(
  module: PackedModule,
  part: string,
  { codes, scales, groupSize, groupSizeOfScales = groupSize }: Packing,
  stated: { isInOrder: boolean; isActOrder: boolean },
): Promise<StoredTensor | undefined> {
  const isNeeded = stated.isActOrder && scales.columns > 1;
  if (!module.find(part)) {
    const problem = `has no ${part}, although the settings say that its columns are grouped by activation order`;
    if (isNeeded) {
      module.flaws.push({ code: 'missing-tensor', tensor: codes.tensor, problem, remedy: 'Pack it again.' });
    }
    return undefined;
  }
  const tensor = requireStoredShape(module.require(part), [codes.columns]);
  const groups = await allValues(tensor);
  // compressed-tensors fills one that it does not use with -1.
  const isPlain = (group: number, column: number): boolean => group === Math.floor(column / groupSizeOfScales);
  if (groups.every(isPlain) || groups.every((group) => group === -1)) return undefined;
  if (!groups.every((group) => Number.isInteger(group) && group >= 0 && group < scales.columns)) {
    throw wrongShape(tensor, `names a group outside the ${scales.columns} that have scales`);
  }
  if (stated.isInOrder) {
    module.flaws.push({
      code: 'setting-mismatch',
      tensor,
      problem: 'groups the columns by activation order, which the settings turn off: runtimes then have g_idx ignored',
      remedy: 'Turn desc_act on in config.json, or actorder for compressed-tensors.',
    });
  }
  return tensor;
}
