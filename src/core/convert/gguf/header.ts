// Writes a GGUF version 3 header.
import type { GgufValue, StoredTensor } from '../../formats/artifact.ts';
import { ggmlTypeId } from '../../formats/dtypes.ts';
import { plannedBytes, type PlannedTensor } from '../plan.ts';

const GGUF_ALIGNMENT = 32;

const TYPE_IDS = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8 };
const ARRAY_ID = 9;

/** llama.cpp refuses a key of the wrong type, so each value names its own. A list holds values of that type. */
export type GgufField = [type: keyof typeof TYPE_IDS, value: GgufValue];
export type GgufMetadata = Map<string, GgufField>;
/** A field's type and value, as another GGUF file has them. */
export type CopiedField = Uint8Array;
type CopiedTensor = Pick<StoredTensor, 'name' | 'dtype' | 'shape' | 'bytes'>;

export function paddingAfter(size: number): number {
  return (GGUF_ALIGNMENT - (size % GGUF_ALIGNMENT)) % GGUF_ALIGNMENT;
}

/** With the padding that precedes the first tensor. */
export function writeGgufHeader(
  metadata: ReadonlyMap<string, GgufField | CopiedField>,
  tensors: readonly (PlannedTensor | CopiedTensor)[],
): Uint8Array {
  const writer = new ByteWriter();
  writer.raw(new TextEncoder().encode('GGUF'));
  writer.u32(3);
  writer.u64(tensors.length);
  writer.u64(metadata.size);
  for (const [key, field] of metadata) {
    writer.string(key);
    if (field instanceof Uint8Array) {
      writer.raw(field);
      continue;
    }
    const [type, value] = field;
    if (Array.isArray(value)) writer.u32(ARRAY_ID);
    writer.u32(TYPE_IDS[type]);
    if (Array.isArray(value)) writer.u64(value.length);
    for (const item of [value].flat()) writer[type](item as never);
  }
  let offset = 0;
  for (const tensor of tensors) {
    writer.string(tensor.name);
    writer.u32(tensor.shape.length);
    for (const length of tensor.shape.toReversed()) writer.u64(length);
    writer.u32(ggmlTypeId(tensor.dtype) as number);
    writer.u64(offset);
    const size = 'parts' in tensor ? plannedBytes(tensor) : tensor.bytes.size;
    offset += size + paddingAfter(size);
  }
  writer.raw(new Uint8Array(paddingAfter(writer.length)));
  return writer.finish();
}

/** Little-endian. */
class ByteWriter {
  length = 0;
  #view = new DataView(new ArrayBuffer(1 << 16));
  readonly #utf8 = new TextEncoder();

  u32(value: number): void {
    const at = this.#claim(4);
    this.#view.setUint32(at, value, true);
  }

  i32(value: number): void {
    this.u32(value >>> 0);
  }

  u64(value: number): void {
    this.u32(value % 2 ** 32);
    this.u32(Math.floor(value / 2 ** 32));
  }

  f32(value: number): void {
    const at = this.#claim(4);
    this.#view.setFloat32(at, value, true);
  }

  bool(value: boolean): void {
    this.raw(Uint8Array.of(Number(value)));
  }

  string(value: string): void {
    const bytes = this.#utf8.encode(value);
    this.u64(bytes.length);
    this.raw(bytes);
  }

  raw(bytes: Uint8Array): void {
    const at = this.#claim(bytes.length);
    new Uint8Array(this.#view.buffer).set(bytes, at);
  }

  finish(): Uint8Array {
    return new Uint8Array(this.#view.buffer, 0, this.length);
  }

  #claim(size: number): number {
    this.length += size;
    if (this.length > this.#view.byteLength) this.#view = new DataView(this.#view.buffer.transfer(2 * this.length));
    return this.length - size;
  }
}
