export type Field = [number: number, value: number | Uint8Array];

/** The fields of one Protocol Buffers message. A 32-bit field is read as a float, as all of SentencePiece's are. */
export function* readFields(bytes: Uint8Array, fail: (flaw: 'cut' | 'malformed') => Error): Generator<Field> {
  let at = 0;
  const take = (length: number): Uint8Array => {
    if (!(at + length <= bytes.length)) throw fail('cut');
    return bytes.subarray(at, (at += length));
  };
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const [byte] = take(1);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < bytes.length) {
    const tag = varint();
    const [number, wireType] = [Math.floor(tag / 8), tag % 8];
    if (number === 0) throw fail('malformed');
    if (wireType === 0) yield [number, varint()];
    else if (wireType === 2) yield [number, take(varint())];
    else if (wireType === 5) yield [number, new DataView(Uint8Array.from(take(4)).buffer).getFloat32(0, true)];
    else throw fail('malformed');
  }
}
