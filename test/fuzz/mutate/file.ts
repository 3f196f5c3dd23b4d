import { unzipSync, zipSync } from 'fflate';
import type { Dice } from '../dice.ts';
import { mutateBytes, mutateInteger } from './bytes.ts';
import { mutateGguf } from './gguf.ts';
import { mutateJsonText } from './json.ts';
import { mutateLines, mutateString, saveDifferently } from './text.ts';

export type Files = ReadonlyMap<string, Uint8Array>;

/** Changes one file of a folder, or its name, or takes it away. */
export function mutateFiles(files: Files, dice: Dice): Files {
  if (files.size === 0) return files;
  const names = [...files.keys()];
  // Raw shards have no structure, so another file takes most of their turns.
  const structured = names.filter((name) => !name.endsWith('.bin'));
  const name = dice.pick(structured.length > 0 && !dice.oneIn(8) ? structured : names);
  const bytes = files.get(name)!;
  const changed = new Map(files);
  if (files.size === 1 || !dice.oneIn(12)) return changed.set(name, mutateFile(bytes, dice));
  if (dice.oneIn(2)) changed.delete(name);
  if (dice.oneIn(2)) changed.set(dice.pick([mutateString(name, dice).slice(0, 200), dice.pick(names)]), bytes);
  return changed;
}

/** Mostly keeps the outer format valid, so that the change reaches the code behind the first checks. */
function mutateFile(bytes: Uint8Array, dice: Dice): Uint8Array {
  if (dice.oneIn(6)) return mutateBytes(bytes, dice);
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const start = file.toString('latin1', 0, 512);
  try {
    if (start.startsWith('GGUF')) return mutateGguf(file, dice);
    if (start.startsWith('\x93NUMPY')) return mutateNpy(file, dice);
    if (start.startsWith('PK')) return mutateZip(file, dice);
    if (start.slice(4, 9) === '\0\0\0\0{') return mutateSafetensors(file, dice);
  } catch {
    // An earlier mutation has broken the structure.
  }
  if (start.includes('\0')) return mutateBytes(bytes, dice);
  if (dice.oneIn(20)) return saveDifferently(file.toString(), dice);
  return Buffer.from(mutateText(file.toString(), dice));
}

function mutateText(text: string, dice: Dice) {
  return (!dice.oneIn(10) && mutateJsonText(text, dice)) || mutateLines(text, dice);
}

function mutateSafetensors(file: Buffer, dice: Dice) {
  const end = 8 + file.readUInt32LE(0);
  const header = Buffer.from(mutateText(file.toString('utf8', 8, end), dice));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(header.length);
  return Buffer.concat([length, header, file.subarray(end)]);
}

function mutateNpy(file: Buffer, dice: Dice) {
  const end = 10 + file.readUInt16LE(8);
  const original = file.toString('latin1', 10, end).trimEnd();
  const type = dice.pick('<>|=') + dice.pick('ffiubcUSOV') + dice.pick([0, 1, 2, 4, 8, 16]);
  const changed = dice.pick([
    () => original.replace(/(?<='descr': ')[^']*/, type),
    () => original.replace('False', 'True'),
    () => original.replace(/\(.*\)/, (shape) => mutateString(shape, dice)),
    () => mutateString(original, dice),
  ])();
  const header = Buffer.from(`${changed}\n`);
  const isVersionOne = header.length < 65536 && !dice.oneIn(5);
  const length = Buffer.alloc(isVersionOne ? 2 : 4);
  length.writeUIntLE(header.length, 0, length.length);
  return Buffer.concat([
    file.subarray(0, 6),
    Uint8Array.of(isVersionOne ? 1 : 2, 0),
    length,
    header,
    file.subarray(end),
  ]);
}

/** Changes a field of one of the archive's records, or a file inside it. */
function mutateZip(file: Buffer, dice: Dice) {
  if (!dice.oneIn(3)) {
    const entries = mutateFiles(new Map(Object.entries(unzipSync(file))), dice);
    return zipSync(Object.fromEntries(entries), { level: dice.pick([0, 0, 1] as const), mtime: '2020-01-01' });
  }
  // eslint-disable-next-line no-control-regex -- record signatures are control bytes
  const records = [...file.toString('latin1').matchAll(/PK[\x01-\x07][\x02-\x08]/g)];
  const record = dice.oneIn(4) ? records.at(-1)! : dice.pick(records);
  return mutateInteger(file, record.index + 4 + 2 * dice.below(40), dice.pick([2, 4, 8]), dice);
}
