import type { Dice } from '../dice.ts';

export function splice(bytes: Uint8Array, at: number, removed: number, inserted: Uint8Array): Buffer {
  return Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at + removed)]);
}

/** Replaces the little-endian integer at `at`, as far as the bytes reach. */
export function mutateInteger(bytes: Uint8Array, at: number, width: number, dice: Dice): Buffer {
  const field = Buffer.alloc(8);
  field.set(bytes.subarray(at, at + width));
  const value = Math.trunc(dice.number(Number(field.readBigUInt64LE())));
  field.writeBigUInt64LE(BigInt.asUintN(64, BigInt(value)));
  return splice(bytes, at, width, field.subarray(0, width)).subarray(0, bytes.length);
}

/** What disks, downloads and editors do to a file, mostly near its ends, where formats keep their structure. */
export function mutateBytes(bytes: Uint8Array, dice: Dice): Uint8Array {
  const nearStart = dice.skewedBelow(bytes.length);
  const at = dice.pick([nearStart, nearStart, bytes.length - nearStart, dice.below(bytes.length)]);
  const length = 1 + dice.skewedBelow(Math.min(bytes.length - at, 20_000));
  const from = dice.below(bytes.length);
  return dice.pick([
    () => splice(bytes, at, 1, Uint8Array.of(bytes[at] ^ (1 << dice.below(8)))),
    () => mutateInteger(bytes, at, dice.pick([1, 2, 4, 8]), dice),
    () => bytes.subarray(0, at),
    () => splice(bytes, at, length, new Uint8Array(0)),
    () => splice(bytes, at, length, new Uint8Array(length).fill(dice.pick([0, 0xff, 0x7f, 0x20]))),
    () => splice(bytes, at, dice.pick([0, length]), bytes.subarray(from, from + length)),
    () =>
      splice(
        bytes,
        at,
        length,
        new Uint8Array(length).map(() => dice.below(256)),
      ),
  ])();
}
