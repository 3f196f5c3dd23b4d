import type { ByteSource } from '../byte-source.ts';
import { bytesAt, type PlainArray } from '../plain-array.ts';
import { entryBytes, type SafetensorsHeader } from './header.ts';

export function safetensorsArrays(source: ByteSource, header: SafetensorsHeader): PlainArray[] {
  return header.entries.map((entry) => {
    const bytes = entryBytes(source, entry);
    return { name: entry.name, dtype: entry.dtype, shape: entry.shape, ...bytesAt(async () => bytes) };
  });
}
