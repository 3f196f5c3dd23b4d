export interface TensorToWrite {
  name: string;
  dtype: string;
  shape: readonly number[];
  data: ArrayBufferView;
}

/** The header is padded to this, so that readers can map the data. */
const ALIGNMENT = 8;

/** All that precedes the tensors' bytes, which follow in this order. `size` is in bytes. */
export function writeSafetensorsHeader(
  entries: readonly (Omit<TensorToWrite, 'data'> & { size: number })[],
  metadata: Record<string, string>,
): Uint8Array {
  const header: Record<string, unknown> = { __metadata__: metadata };
  let dataBytes = 0;
  for (const { name, dtype, shape, size } of entries) {
    header[name] = { dtype, shape, data_offsets: [dataBytes, dataBytes + size] };
    dataBytes += size;
  }
  const json = new TextEncoder().encode(JSON.stringify(header));
  const headerBytes = Math.ceil(json.length / ALIGNMENT) * ALIGNMENT;

  const bytes = new Uint8Array(8 + headerBytes);
  new DataView(bytes.buffer).setBigUint64(0, BigInt(headerBytes), true);
  bytes.fill(0x20, 8).set(json, 8);
  return bytes;
}

export function writeSafetensors(tensors: readonly TensorToWrite[], metadata: Record<string, string> = {}): Uint8Array {
  const entries = tensors.map((tensor) => ({ ...tensor, size: tensor.data.byteLength }));
  const header = writeSafetensorsHeader(entries, metadata);
  const file = new Uint8Array(entries.reduce((total, { size }) => total + size, header.length));
  file.set(header);
  let offset = header.length;
  for (const { data } of tensors) {
    file.set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength), offset);
    offset += data.byteLength;
  }
  return file;
}
