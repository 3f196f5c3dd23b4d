import type { Dice } from '../dice.ts';
import { mutateInteger, splice } from './bytes.ts';
import { mutateString } from './text.ts';

interface Field {
  at: number;
  size: number;
  kind: 'integer' | 'type' | 'string';
}

const SCALAR_BYTES = [1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8];
const [STRING, ARRAY] = [8, 9];
const ALIGNMENT = 32;

/** The header's fields, grouped by key and by tensor. It throws on a header that is already broken. */
function findFields(file: Buffer) {
  const groups: Field[][] = [[]];
  let at = 4;
  function take(size: number, kind: Field['kind'] = 'integer') {
    groups.at(-1)!.push({ at, size, kind });
    const value = file.readUIntLE(at, Math.min(size, 6));
    at += size;
    return value;
  }
  function takeString() {
    const length = take(8);
    groups.at(-1)!.push({ at: at - 8, size: 8 + length, kind: 'string' });
    at += length;
  }
  function takeValue(type: number) {
    if (type === STRING) return takeString();
    if (type !== ARRAY) return void take(SCALAR_BYTES[type]);
    const itemType = take(4, 'type');
    const count = take(8);
    groups.push([]);
    for (let index = 0; index < count; index++) takeValue(itemType);
  }
  const [, tensors, keys] = [take(4), take(8), take(8)];
  for (let key = 0; key < keys; key++) {
    groups.push([]);
    takeString();
    takeValue(take(4, 'type'));
  }
  for (let tensor = 0; tensor < tensors; tensor++) {
    groups.push([]);
    takeString();
    for (let axes = take(4); axes > 0; axes--) take(8);
    take(4, 'type');
    take(8);
  }
  return { groups: groups.filter((group) => group.length > 0), headerBytes: at };
}

/** Changes one field of the header. A string of another length leaves the data aligned. */
export function mutateGguf(file: Buffer, dice: Dice): Uint8Array {
  const { groups, headerBytes } = findFields(file);
  const { at, size, kind } = dice.pick(dice.pick(groups));
  if (kind === 'integer') return mutateInteger(file, at, size, dice);
  if (kind === 'type') return splice(file, at, 1, Uint8Array.of(dice.below(dice.pick([13, 44]))));
  const text = Buffer.from(mutateString(file.toString('utf8', at + 8, at + size), dice));
  const length = new Uint8Array(BigUint64Array.of(BigInt(text.length)).buffer);
  const header = splice(file.subarray(0, headerBytes), at, size, Buffer.concat([length, text]));
  const aligned = (bytes: number) => ALIGNMENT * Math.ceil(bytes / ALIGNMENT);
  return Buffer.concat([
    header,
    Buffer.alloc(aligned(header.length) - header.length),
    file.subarray(aligned(headerBytes)),
  ]);
}
