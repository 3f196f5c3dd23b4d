import { expect } from 'vitest';
import { decodePlainly } from '../../src/core/formats/decode/plain.ts';
import { decodeValues, rowBytes, storageNoise } from '../../src/core/formats/dtypes.ts';
import { safetensorsArrays } from '../../src/core/formats/safetensors/arrays.ts';
import { readSafetensorsHeader } from '../../src/core/formats/safetensors/header.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { firstDifference } from './packed.ts';

/** Checks the decoders and the noise figure of one type against a file from interop/quantize_samples.py. */
export async function expectSampleToAgree(path: string, dtype: string, noiseTolerance: number) {
  const file = await fileSource(path);
  const arrays = safetensorsArrays(file, await readSafetensorsHeader(file));
  const read = (name: string) => arrays.find((array) => array.name === name)!.readBytes();
  const readFloats = async (name: string) => new Float32Array((await read(name)).slice().buffer);
  const [source, expected] = [await readFloats('source'), await readFloats(`${dtype}.values`)];
  const packed = await read(`${dtype}.packed`);

  expect(rowBytes(dtype, source.length)).toBe(packed.length);
  expect(firstDifference(decodePlainly(dtype, packed, source.length), expected)).toBe(-1);
  expect(firstDifference(decodeValues(dtype, packed, source.length), expected)).toBe(-1);

  const errorEnergy = source.reduce((sum, value, index) => sum + (value - expected[index]) ** 2, 0);
  const noise = Math.sqrt(errorEnergy / source.reduce((sum, value) => sum + value ** 2, 0));
  expect(Math.abs(noise / storageNoise(dtype) - 1), `measured ${noise}`).toBeLessThan(noiseTolerance);
}
