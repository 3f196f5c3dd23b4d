import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { readNpy } from '../../src/core/formats/numpy/npy.ts';
import { readNpz } from '../../src/core/formats/numpy/npz.ts';
import { isFloatArray, readFloats, readNumbers } from '../../src/core/formats/plain-array.ts';
import { storedEntries } from '../../src/core/formats/stored-zip.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { npyBytes } from '../support/arrays.ts';
import { fixture } from '../support/fixtures.ts';

test('reads arange(24) as NumPy saves it in every type and order', async () => {
  const arrays = await readNpz(await fileSource(fixture('logs', 'numpy-types.npz')));
  expect(arrays.map(({ name, dtype }) => `${name} ${dtype}`)).toEqual([
    'f16 F16',
    'f64 F64',
    'big_endian F32',
    'fortran F32',
    'i64 I64',
    'u16 U16',
    'text OTHER',
  ]);
  for (const array of arrays.slice(0, -1)) {
    expect(array.shape).toEqual([2, 3, 4]);
    expect([...(await (isFloatArray(array) ? readFloats : readNumbers)(array))], array.name).toEqual([
      ...Array(24).keys(),
    ]);
  }
});

test('refuses a shape that the file cannot hold', async () => {
  const bytes = npyBytes({ shape: [1e6, 1e6], data: new Float32Array(4) });
  await expect(readNpy(memorySource('x.npy', bytes), 'x')).rejects.toMatchObject({ code: 'truncated' });
});

test('refuses an archive that claims more than it can hold, before unpacking it', async () => {
  const archive = Buffer.from(zipSync({ 'x.npy': npyBytes({ shape: [4], data: new Float32Array(4) }) }));
  archive.writeUInt32LE(2 ** 31, archive.indexOf('PK\x01\x02') + 24);
  await expect(readNpz(memorySource('x.npz', archive))).rejects.toThrow('not a valid .npz file');
});

// numpy.savez wrote it with zipfile.ZIP64_LIMIT at 0, so it has the form of an archive past 2 GB.
test.each([2, 4])('finds the entries of an archive past %d GB in place', async (gigabytes) => {
  const archive = readFileSync(fixture('logs', 'zip64.npz'));
  if (gigabytes === 4) archive.writeUInt32LE(0xffffffff, archive.length - 6);
  const entries = await storedEntries(memorySource('x.npz', archive));
  expect([...entries.keys()]).toEqual(['first.npy', 'second.npy']);
  const second = await readNpy(await entries.get('second.npy')!(), 'second');
  expect([...(await readFloats(second))]).toEqual([3, 4, 5]);
});
