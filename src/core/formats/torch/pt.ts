// The tensors of a file from torch.save. Its pickle is read as data, and never run.
import { FaultlineError } from '../../errors.ts';
import { sliceSource, type ByteSource } from '../byte-source.ts';
import { LIMITS, requireWithinLimit } from '../limits.ts';
import type { PlainArray } from '../plain-array.ts';
import { isCount, valueCount } from '../shape.ts';
import { decodeLatin1 } from '../text.ts';
import { PythonObject, PythonName, PERSISTENT, readPickle } from './pickle.ts';
import { looksLikeZip, storedEntries, type ZipEntries } from '../stored-zip.ts';

/** By the class of a tensor's storage: its type, and the bytes of a value. */
const STORAGES = new Map<string, [string, number]>([
  ['torch.DoubleStorage', ['F64', 8]],
  ['torch.FloatStorage', ['F32', 4]],
  ['torch.HalfStorage', ['F16', 2]],
  ['torch.BFloat16Storage', ['BF16', 2]],
  ['torch.LongStorage', ['I64', 8]],
  ['torch.IntStorage', ['I32', 4]],
  ['torch.ShortStorage', ['I16', 2]],
  ['torch.CharStorage', ['I8', 1]],
  ['torch.ByteStorage', ['U8', 1]],
  ['torch.BoolStorage', ['BOOL', 1]],
]);

export function looksLikeTorchSave(start: Uint8Array): boolean {
  return looksLikeZip(start) && decodeLatin1(start.subarray(0, 400)).includes('/data.pkl');
}

/** In the order they were saved, named by their place: `layers[3].mlp`. A file of one tensor gives it `name`. */
export async function readTorchSave(source: ByteSource, name: string): Promise<PlainArray[]> {
  const file = source.name;
  try {
    const stored = await storedEntries(source);
    const entries: ZipEntries = new Map([...stored].map(([path, open]) => [path.slice(path.indexOf('/') + 1), open]));
    const [pickle, order] = await Promise.all(['data.pkl', 'byteorder'].map((entry) => entries.get(entry)?.()));
    if (!pickle) throw new Error('it has no data.pkl');
    if (order && order.size !== 'little'.length) throw new Error('it was written on a big-endian machine');
    requireWithinLimit('headerBytes', pickle.size, `The pickle of ${file}, in bytes`);
    const arrays = arraysIn(readPickle(await pickle.read(0, pickle.size)), entries);
    return arrays.map((array) => ({ ...array, name: /^(\[|$)/.test(array.name) ? name + array.name : array.name }));
  } catch (error) {
    if (error instanceof FaultlineError || !(error instanceof Error)) throw error;
    const reason = error instanceof RangeError ? 'it is malformed' : error.message;
    throw new FaultlineError(
      'invalid-trace',
      `${file} cannot be read: ${reason}. Save its tensors again with torch.save.`,
      { file },
    );
  }
}

function arraysIn(root: unknown, entries: ZipEntries): PlainArray[] {
  const arrays = new Map<string, PlainArray>();
  // A pickle can hold one container many times over, and inside itself.
  const seen = new Set<unknown>();
  function visit(value: unknown, path: string, depth: number): void {
    if (value instanceof PythonObject && value.maker?.startsWith('torch._utils._rebuild_tensor')) {
      requireWithinLimit('tensorCount', arrays.size, 'The number of tensors in a PyTorch file');
      arrays.set(path, tensorOf(value.args, path, entries));
    } else if (
      value instanceof PythonObject &&
      value.maker?.startsWith('numpy.') &&
      value.maker.endsWith('_reconstruct')
    ) {
      throw new Error(`${path} is a NumPy array, and only tensors are read`);
    } else if (isTokenList(value, path)) {
      const bytes = new Uint8Array(Int32Array.from(value).buffer);
      arrays.set(path, { name: path, dtype: 'I32', shape: [value.length], readBytes: async () => bytes });
    } else if ((value instanceof PythonObject || Array.isArray(value)) && !seen.has(value)) {
      requireWithinLimit('jsonDepth', depth, 'The depth of the containers in a PyTorch file');
      seen.add(value);
      for (const [step, part] of partsOf(value)) visit(part, (path + step).replace(/^\./, ''), depth + 1);
    }
  }
  visit(root, '', 0);
  return [...arrays.values()];
}

function isTokenList(value: unknown, path: string): value is number[] {
  return /(ids|tokens)$/.test(path) && Array.isArray(value) && value.length > 0 && value.every(isCount);
}

/** Each with what it adds to the path. An object's fields may be in several of these places, and the first counts. */
function partsOf(value: PythonObject | unknown[]): [string, unknown][] {
  if (Array.isArray(value)) return value.map((item, index) => [`[${index}]`, item]);
  const keyed = [...value.items].map(([key, item]): [string, unknown] => [
    typeof key === 'number' ? `[${key}]` : `.${typeof key === 'string' ? key.slice(0, 200) : 'item'}`,
    item,
  ]);
  if (keyed.length > 0 || value.appended.length > 0) return [...keyed, ...partsOf(value.appended)];
  if (value.maker?.startsWith('torch._utils._rebuild_parameter')) return [['', value.args[0]]];
  return [['', value.state ?? value.args]];
}

function tensorOf([storage, offset, shape, strides]: unknown[], name: string, entries: ZipEntries): PlainArray {
  const [, kind, key] = storage instanceof PythonObject && storage.maker === PERSISTENT ? storage.args : [];
  const type = kind instanceof PythonName ? STORAGES.get(kind.name) : undefined;
  if (!type) throw new Error(`${name || 'its tensor'} is of a type that is not read, unlike F32, F16 and BF16`);
  const open = typeof key === 'string' ? entries.get(`data/${key}`) : undefined;
  if (!open || !isCount(offset) || !areSizes(shape) || !areSizes(strides) || shape.length !== strides.length) {
    throw new Error(`${name || 'its tensor'} is malformed`);
  }
  const [dtype, valueBytes] = type;
  const count = valueCount(shape);
  const span = count === 0 ? 0 : shape.reduce((last, size, axis) => last + (size - 1) * strides[axis], 1);
  const readBytes = async (): Promise<Uint8Array> => {
    requireWithinLimit('traceBytes', count * valueBytes, `The size of ${name}, in bytes`);
    const bytes = await (await open()).read(offset * valueBytes, span * valueBytes);
    return gather(bytes, shape, strides, valueBytes);
  };
  const isInOrder = shape.every((size, axis) => size === 1 || strides[axis] === valueCount(shape.slice(axis + 1)));
  const inPlace = async (): Promise<ByteSource> => sliceSource(await open(), offset * valueBytes, span * valueBytes);
  return { name, dtype, shape, readBytes, ...(isInOrder && { inPlace }) };
}

function areSizes(value: unknown): value is number[] {
  return Array.isArray(value) && value.length <= LIMITS.tensorRank && value.every(isCount);
}

/** A view, such as a transpose or a slice, is saved with the strides of what it views. */
function gather(bytes: Uint8Array, shape: number[], strides: number[], valueBytes: number): Uint8Array {
  // The last axes that lie in order are copied as one run.
  let outer = shape.length;
  let runLength = 1;
  while (outer > 0 && (shape[outer - 1] === 1 || strides[outer - 1] === runLength)) runLength *= shape[--outer];
  if (outer === 0) return bytes;
  const runBytes = runLength * valueBytes;
  const gathered = new Uint8Array(valueCount(shape) * valueBytes);
  for (let run = 0; run * runBytes < gathered.length; run++) {
    let start = 0;
    for (let axis = outer - 1, rest = run; axis >= 0; axis--) {
      start += (rest % shape[axis]) * strides[axis] * valueBytes;
      rest = Math.floor(rest / shape[axis]);
    }
    gathered.set(bytes.subarray(start, start + runBytes), run * runBytes);
  }
  return gathered;
}
