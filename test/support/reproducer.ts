import { join } from 'node:path';
import { entryBytes, readSafetensorsHeader } from '../../src/core/formats/safetensors/header.ts';
import type { ReproducerMetadata } from '../../src/core/reduce/reproducer.ts';
import { fileSource } from '../../src/main/files/disk.ts';

export async function readReproducer(folder: string) {
  const source = await fileSource(join(folder, 'reproducer.safetensors'));
  const { metadata, entries } = await readSafetensorsHeader(source);
  const tensors: Record<string, Float32Array> = {};
  for (const entry of entries) {
    const { buffer } = new Uint8Array(await entryBytes(source, entry).read(0, entry.size));
    tensors[entry.name] = entry.dtype === 'F16' ? new Float32Array(new Float16Array(buffer)) : new Float32Array(buffer);
  }
  return { description: JSON.parse(metadata.reproducer) as ReproducerMetadata, tensors };
}
