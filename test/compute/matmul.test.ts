import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import { simd } from '../../src/core/compute/simd/module.ts';
import { FaultlineError } from '../../src/core/errors.ts';
import { readWhole, type Weight } from '../../src/core/model/weight.ts';
import { matmul } from '../../src/core/reference/matmul.ts';
import { SlabCache } from '../../src/core/reference/slab-cache.ts';
import { withAllCores } from '../../src/main/compute/threads.ts';
import { firstDifference, randomBytes, randomValues, randomWeight, WEIGHT_TYPES } from '../support/packed.ts';

/** The worst error against the plain loop in double precision, as a share of the products' size. */
async function worstError(input: Float32Array, weight: Weight, output: Float32Array) {
  const { rows, columns } = weight;
  const values = await readWhole(weight);
  expect(output.length).toBe((input.length / columns) * rows);
  let worst = 0;
  for (let index = 0; index < output.length; index++) {
    const [token, row] = [Math.floor(index / rows), index % rows];
    let sum = 0;
    let size = 0;
    for (let column = 0; column < columns; column++) {
      const product = input[token * columns + column] * values[row * columns + column];
      sum += product;
      size += Math.abs(product);
    }
    worst = Math.max(worst, Math.abs(output[index] - sum) / (size || 1));
  }
  return worst;
}

describe('matmul', () => {
  const shapes = [
    [1, 1, 1],
    [3, 25, 7],
    [4, 48, 256],
    [5, 31, 1030],
    [2, 7, 2304],
  ];

  test.each([...WEIGHT_TYPES, 'F64'])(
    'matches the plain loop for %s, with rows padded to whole blocks',
    async (dtype) => {
      for (const [tokens, rows, columns] of shapes) {
        const weight = randomWeight(dtype, rows, columns);
        const input = randomValues(tokens * columns, 2);
        expect(await worstError(input, weight, await matmul(input, weight))).toBeLessThan(3e-7);
      }
    },
  );

  test('joins several slabs of rows and several batches of tokens', async () => {
    const weight = randomWeight('F16', 4200, 3);
    const input = randomValues(2100 * 3, 2);
    expect(await worstError(input, weight, await matmul(input, weight))).toBeLessThan(3e-7);
  });

  test('gives a token the same bits alone and among others', async () => {
    const weight = randomWeight('Q4_K', 50, 2304);
    const input = randomValues(5 * 2304, 2);
    const together = await matmul(input, weight);
    for (let token = 0; token < 5; token++) {
      const alone = await matmul(input.subarray(token * 2304, (token + 1) * 2304), weight);
      expect(alone).toEqual(together.subarray(token * 50, (token + 1) * 50));
    }
  });

  test('gives the same bits with helper threads', async () => {
    const weight = randomWeight('Q8_0', 1500, 1056);
    const input = randomValues(129 * 1056, 2);
    const expected = await matmul(input, weight);
    await withAllCores(async () => {
      for (let repeat = 0; repeat < 40; repeat++) {
        expect(firstDifference(await withAllCores(() => matmul(input, weight)), expected)).toBe(-1);
      }
    }, 3);
    expect(firstDifference(await matmul(input, weight), expected)).toBe(-1);
  });

  test('keeps products apart that are asked for at the same time', async () => {
    const products = [1, 2, 3].map((seed) => ({
      input: randomValues(16, seed),
      weight: randomWeight('F32', 9000, 8, seed),
    }));
    const outputs = await Promise.all(products.map(({ input, weight }) => matmul(input, weight)));
    for (const [index, { input, weight }] of products.entries()) {
      expect(await worstError(input, weight, outputs[index])).toBeLessThan(3e-7);
    }
  });

  test('keeps a NaN in its own token, and out of later products', async () => {
    const weight = randomWeight('F32', 5, 6);
    const input = randomValues(12, 2).fill(NaN, 6);
    expect([...(await matmul(input, weight))].map(Number.isNaN)).toEqual([
      ...Array(5).fill(false),
      ...Array(5).fill(true),
    ]);
    expect((await matmul(randomValues(6, 3), randomWeight('F32', 5, 3))).every(Number.isFinite)).toBe(true);
  });

  test('reads a weight once for several products, and sees a changed input', async () => {
    const source = randomWeight('F16', 30, 40);
    let reads = 0;
    const weight: Weight = { ...source, readPacked: (first, count) => (reads++, source.readPacked(first, count)) };
    const input = randomValues(40, 2);
    await matmul(input, weight);
    input.reverse();
    expect(await worstError(input, weight, await matmul(input, weight))).toBeLessThan(3e-7);
    expect(reads).toBe(1);
  });

  test('lets other events through during a long series of products', async () => {
    const weight = randomWeight('F16', 30, 40);
    const signal = AbortSignal.timeout(1);
    const deadline = performance.now() + 30_000;
    while (!signal.aborted && performance.now() < deadline) await matmul(new Float32Array(40), weight);
    expect(signal.aborted).toBe(true);
  });

  test('reports a failed read, and input of the wrong width', async () => {
    const source = randomWeight('F16', 9000, 4);
    const failure = new FaultlineError('truncated', 'The file ends early.');
    const readPacked = (first: number, count: number) =>
      first ? Promise.reject(failure) : source.readPacked(0, count);
    await expect(matmul(randomValues(4, 1), { ...source, readPacked })).rejects.toBe(failure);
    await expect(matmul(randomValues(5, 1), source)).rejects.toMatchObject({ code: 'shape-mismatch' });
  });
});

test('a single pass uses what the slab cache holds, and leaves it as it was', async () => {
  const cache = new SlabCache(200_000);
  const weight = randomWeight('F32', 1, 1);
  const read: number[] = [];
  const load = (firstRow: number) =>
    cache.load({ weight, firstRow, size: 50_000, read: async (into) => (read.push(firstRow), into.fill(firstRow)) });
  await load(1);
  await cache.inSinglePass(async () => {
    for (const firstRow of [1, 2, 3, 4, 5]) {
      const address = await load(firstRow);
      await load(firstRow + 10);
      expect(new Set(simd().bytes(address, 50_000))).toEqual(new Set([firstRow]));
    }
  });
  await load(1);
  await load(2);
  expect(read).toEqual([1, 11, 2, 12, 3, 13, 4, 14, 5, 15, 2]);
});

test('the slab cache keeps a slab through the next load, and never gives an overwritten one', async () => {
  const cache = new SlabCache(640_000);
  const weight = randomWeight('F32', 1, 1);
  const slabs = Array.from({ length: 16 }, (_, index) => randomBytes(50_000 + index, index).subarray(index));
  const random = seededRandom(1);
  let reads = 0;
  function load(index: number) {
    async function read(into: Uint8Array) {
      reads++;
      if (index % 2) return slabs[index];
      into.set(slabs[index]);
      return into;
    }
    return cache.load({ weight, firstRow: index, size: 50_000, read });
  }
  for (let turn = 0; turn < 500; turn++) {
    const [index, next] = [random(), random()].map((share) => Math.floor(share * slabs.length));
    const address = await load(index);
    await load(next);
    expect(Buffer.compare(simd().bytes(address, 50_000), slabs[index])).toBe(0);
  }
  expect(reads).toBeGreaterThan(100);
  expect(reads).toBeLessThan(600);
});
