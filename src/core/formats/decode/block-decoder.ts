/** Decodes the block that begins at byte `at` into `output`, from index `first`. */
export type BlockDecoder = (bytes: DataView, at: number, output: Float32Array, first: number) => void;

export function readF16(bytes: DataView, at: number): number {
  return bytes.getFloat16(at, true);
}

/** `width` bits of the byte at `at`, above its lowest `shift` bits. */
export function readBits(bytes: DataView, at: number, shift: number, width: number): number {
  return (bytes.getUint8(at) >> shift) & ((1 << width) - 1);
}

/** Value `index` of 32 that share 16 bytes: the low nibbles come first, then the high ones. */
export function readNibble(bytes: DataView, at: number, index: number): number {
  return readBits(bytes, at + (index & 15), 4 * (index >> 4), 4);
}
