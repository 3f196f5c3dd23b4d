import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../src/core/compute/random.ts';
import type { ConvertRequest } from '../../src/core/convert/conversion.ts';
import { decodeValues } from '../../src/core/formats/dtypes.ts';
import type { Finding } from '../../src/core/formats/finding.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { valueCount } from '../../src/core/formats/shape.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { locate } from '../../src/main/files/disk.ts';
import { modelPath, temporaryFolder } from './fixtures.ts';
import { copyOf } from './variants.ts';

export type Tensors = Map<string, { shape: number[]; data: Float32Array }>;

export function overwriteBytes(path: string, offset: number, bytes: Uint8Array) {
  const file = openSync(path, 'r+');
  writeSync(file, bytes, 0, bytes.length, offset);
  closeSync(file);
}

export function flipBit(path: string, offset: number) {
  overwriteBytes(path, offset, Uint8Array.of(readFileSync(path)[offset] ^ 1));
}

export function saveTensors(path: string, tensors: Tensors) {
  writeFileSync(path, writeSafetensors([...tensors].map(([name, tensor]) => ({ name, dtype: 'F32', ...tensor }))));
  return path;
}

/** A copy of a tiny one-file model, as F32, with its tensors edited. */
export async function editedModel(family: string, edit: (tensors: Tensors) => void) {
  const path = copyOf(modelPath(family));
  const tensors: Tensors = new Map();
  for (const { name, dtype, shape, bytes } of (await openArtifact(await locate(path))).tensors.values()) {
    tensors.set(name, { shape, data: decodeValues(dtype, await bytes.read(0, bytes.size), valueCount(shape)) });
  }
  edit(tensors);
  saveTensors(join(path, 'model.safetensors'), tensors);
  return path;
}

/** The path of a fresh conversion. RDRR gets shards that cut through blocks. */
export async function converted(source: string, to: string, type: string, more: Partial<ConvertRequest> = {}) {
  const out = join(temporaryFolder(), to === 'gguf' ? 'model.gguf' : 'model-rdrr');
  return (await runConvert({ source, to, type, out, shardSize: to === 'rdrr' ? 200_001 : undefined, ...more })).out;
}

export function gaussian(count: number, seed = 1, scale = 0.05) {
  const random = seededRandom(seed);
  return Float32Array.from(
    { length: count },
    () => scale * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()),
  );
}

export function errorsOf({ findings }: { findings: Finding[] }) {
  return findings.filter(({ severity }) => severity === 'error');
}
