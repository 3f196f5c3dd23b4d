// What the readers of each maker's format share: a module's tensors, held against what the settings state.
import { FaultlineError } from '../../errors.ts';
import type { StoredTensor } from '../artifact.ts';
import { canDecode } from '../dtypes.ts';
import type { FindingCode } from '../finding.ts';
import { formatShape, isCount, valueCount } from '../shape.ts';
import type { Grid, Packing } from './packing.ts';

/** Null for a module that is not packed. */
export type ModuleReader = (module: PackedModule) => Promise<Packing | null> | Packing | null;

/** How many rows and columns share a scale. */
export type Sharing = Pick<Packing, 'blockRows' | 'groupSize'>;

/** A contradiction in the files, with which they can still be read as they state it. */
export interface Flaw {
  code: FindingCode;
  tensor: StoredTensor;
  /** Follows the tensor's name. */
  problem: string;
  remedy: string;
}

/** The tensors whose names differ only after the last dot. */
export class PackedModule {
  readonly name: string;
  readonly flaws: Flaw[] = [];
  /** The names of the tensors that were asked for. */
  readonly used = new Set<string>();
  readonly #tensors: ReadonlyMap<string, StoredTensor>;

  constructor(name: string, tensors: ReadonlyMap<string, StoredTensor>) {
    this.name = name;
    this.#tensors = tensors;
  }

  find(part: string): StoredTensor | undefined {
    this.used.add(`${this.name}.${part}`);
    return this.#tensors.get(`${this.name}.${part}`);
  }

  require(part: string): StoredTensor {
    const tensor = this.find(part);
    const name = `${this.name}.${part}`;
    if (tensor && !canDecode(tensor.dtype)) throw unsupportedPacking(`${name} is stored as ${tensor.dtype}`);
    if (tensor) return tensor;
    const message = `${this.name} is quantized, but no file holds ${name}. Download or quantize the model again.`;
    throw new FaultlineError('missing-tensor', message, { tensor: name });
  }
}

export function unsupportedPacking(reason: string, setting = 'quantization_config'): FaultlineError {
  const known = 'It reads MLX, GPTQ, AWQ, AutoRound, compressed-tensors and FP8';
  const message = `Faultline cannot unpack these weights: ${reason}. ${known}. To run or compare others, give a dequantized copy.`;
  return new FaultlineError('unsupported-setting', message, { setting });
}

export function wrongShape({ name, shape, spans }: StoredTensor, reason: string): FaultlineError {
  const message = `${name} has shape ${formatShape(shape)}, but ${reason}. Check that the quantization settings belong to these weights.`;
  return new FaultlineError('shape-mismatch', message, { tensor: name, file: spans[0]?.file });
}

export function requireStoredShape(tensor: StoredTensor, shape: number[]): StoredTensor {
  if (formatShape(tensor.shape) === formatShape(shape)) return tensor;
  throw wrongShape(tensor, `the codes and scales call for ${formatShape(shape)}`);
}

export function requireWidth(bits: unknown, widths: readonly number[]): number {
  if (typeof bits === 'number' && widths.includes(bits)) return bits;
  throw unsupportedPacking(`their width is given as ${JSON.stringify(bits ?? null)} bits`);
}

/** -1 stands for a whole row. */
export function requireGroupSize(size: unknown): number {
  if (size === -1) return Infinity;
  if (isCount(size) && size > 0) return size;
  throw unsupportedPacking(`their group size is given as ${JSON.stringify(size ?? null)}`);
}

/** Of a matrix of this shape: how many rows and columns its scales have. */
function scaleCounts(shape: number[], { blockRows, groupSize }: Sharing): [number, number] {
  const [rows, columns] = shape.slice(-2);
  const parts = (size: number, part: number): number => Math.max(1, Math.ceil(size / part));
  return [valueCount(shape.slice(0, -2)) * parts(rows, blockRows), parts(columns, groupSize)];
}

/** `stated` are the ways of sharing that the settings give any module, the default first. */
export function placeScales(
  module: PackedModule,
  tensor: StoredTensor,
  shape: number[],
  stated: Sharing[],
  isTransposed = false,
): Sharing & Pick<Packing, 'scales' | 'groupSizeOfScales'> {
  const last = tensor.shape.length > 1 ? tensor.shape[tensor.shape.length - 1] : 1;
  const lying = [valueCount(tensor.shape) / last, last];
  const [rows, columns] = isTransposed ? lying.toReversed() : lying;
  const grid = (counts: number[]): Grid => ({ tensor, rows: counts[0], columns: counts[1], isTransposed });
  const having = (counts: number[]): Sharing | undefined =>
    stated.find((sharing) => formatShape(scaleCounts(shape, sharing)) === formatShape(counts));

  const fitting = having([rows, columns]);
  if (fitting) return { ...fitting, scales: grid([rows, columns]) };
  const swapped = having([columns, rows]);
  if (swapped) {
    const problem = 'is transposed: the scales have their two axes exchanged';
    module.flaws.push({ code: 'shape-mismatch', tensor, problem, remedy: 'Pack the model again.' });
    return { ...swapped, scales: grid([columns, rows]) };
  }
  const [usual] = stated;
  const wanted = scaleCounts(shape, usual);
  const groupSizeOfScales = shape[shape.length - 1] / columns;
  if (rows !== wanted[0] || !Number.isInteger(groupSizeOfScales)) {
    throw wrongShape(tensor, `the settings call for ${formatShape(isTransposed ? wanted.toReversed() : wanted)}`);
  }
  const size = Number.isFinite(usual.groupSize) ? usual.groupSize : 'a whole row';
  module.flaws.push({
    code: 'setting-mismatch',
    tensor,
    problem: `has scales for a group size of ${groupSizeOfScales}, but the settings give ${size}`,
    remedy: `Set the group size to ${groupSizeOfScales} in config.json.`,
  });
  return { ...usual, scales: grid([rows, columns]), groupSizeOfScales };
}

/** Of a tensor that is [any experts, rows, columns]: all but the last axis. */
export function rowsOfCodes(codes: StoredTensor, dtypes: readonly string[]): number {
  if (!dtypes.includes(codes.dtype)) throw unsupportedPacking(`${codes.name} is stored as ${codes.dtype}`);
  if (codes.shape.length < 2 || valueCount(codes.shape) === 0) throw wrongShape(codes, 'it should be a matrix');
  return valueCount(codes.shape.slice(0, -1));
}
