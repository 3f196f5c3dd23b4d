import { afterEach, describe, expect, test, vi } from 'vitest';
import { roundToBf16 } from '../../src/core/compute/floats.ts';
import { Buffers } from '../../src/core/gpu/buffers.ts';
import { createMultiplier, multiplierWith } from '../../src/core/gpu/reference-product.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { Assistant, type Multiplier } from '../../src/core/reference/assistant.ts';
import { matmul } from '../../src/core/reference/matmul.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { modelPath } from '../support/fixtures.ts';
import { useDevice } from '../support/gpu.ts';
import { firstDifference, randomValues, randomWeight } from '../support/packed.ts';

vi.mock('../../src/core/gpu/reference-product.ts', { spy: true });
afterEach(() => vi.unstubAllEnvs());

const device = useDevice();
const ANY_SIZE = { leastTokens: 1, leastMultiplications: 1, mustBeFaster: false };

/** An honest adapter that costs nothing to start. */
const onCpu: Multiplier = (input, weights, columns) => {
  const bytes = memorySource('weights', new Uint8Array(weights.buffer, weights.byteOffset, weights.byteLength));
  const stored = { name: 'weights', dtype: 'F32', shape: [weights.length / columns, columns], spans: [], bytes };
  return matmul(input, storedWeight('weights', stored));
};

/** Honest until its call number `from`. */
function lying(honest: Multiplier, from: number, spoil: (output: Float32Array) => unknown): Multiplier {
  let calls = 0;
  return async (...operands) => {
    const output = await honest(...operands);
    if (++calls >= from) spoil(output);
    return output;
  };
}

const LIES: Record<string, (output: Float32Array) => unknown> = {
  'one value off by 0.1%': (output) => (output[777] *= 1.001),
  'every last bit': (output) => new Int32Array(output.buffer).forEach((bits, at, all) => (all[at] = bits ^ 1)),
  'one NaN': (output) => (output[777] = NaN),
  'one infinity': (output) => (output[777] = Infinity),
  'a lost device': () => {
    throw new Error('Lost.');
  },
};

describe('the kernel', () => {
  const weight = randomWeight('BF16', 37, 1064);
  const input = randomValues(19 * 1064, 2);

  test("gives the CPU's bits, over two strips and ragged tiles", async () => {
    const multiply = await createMultiplier(device());
    expect(firstDifference(await multiply(input, await readWhole(weight), 1064), await matmul(input, weight))).toBe(-1);
  });

  test("does so with the adapter's own fma, where products are exact and fusing plays no part", async () => {
    const multiply = await multiplierWith(device(), new Buffers(device()), true);
    const short = input.map(roundToBf16);
    expect(firstDifference(await multiply(short, await readWhole(weight), 1064), await matmul(short, weight))).toBe(-1);
  });
});

describe('an assistant', () => {
  const weight = randomWeight('Q8_0', 40, 64);
  // The first token is massive, as in real models.
  const input = randomValues(100 * 64, 2).map((value, index) => (index < 64 ? 1e4 * value : value));

  test('joins pieces of rows and of tokens, none over 32 MiB', async () => {
    for (const [tokens, rows] of [
      [1030, 3],
      [3, 8200],
    ]) {
      const [values, tall] = [randomValues(tokens * 8, 2), randomWeight('F16', rows, 8)];
      const multiplier = vi.fn(onCpu);
      const assistant = new Assistant(async () => multiplier, ANY_SIZE);
      const truth = await assistant.multiply(values, tall, matmul);
      expect(firstDifference(await assistant.multiply(values, tall, matmul), truth)).toBe(-1);
      expect(assistant).toMatchObject({ accepted: 1, fault: null });
      expect(multiplier).toHaveBeenCalledTimes(4);
    }
  });

  test.each(Object.keys(LIES))('catches %s: at once it falls back, and later it stops the work', async (lie) => {
    const truth = await matmul(input, weight);
    for (const from of [1, 2]) {
      const early = new Assistant(async () => lying(onCpu, from, LIES[lie]), ANY_SIZE);
      for (let call = 0; call < 3; call++) expect(await early.multiply(input, weight, matmul)).toEqual(truth);
      expect(early).toMatchObject({ accepted: 0, fault: expect.stringMatching(/other values|failed \(Lost/) });
    }
    const late = new Assistant(async () => lying(onCpu, 3, LIES[lie]), ANY_SIZE);
    for (let call = 0; call < 2; call++) await late.multiply(input, weight, matmul);
    for (let call = 0; call < 2; call++) await expect(late.multiply(input, weight, matmul)).rejects.toThrow('The GPU');
  });

  test('takes NaN from the CPU, and does not blame an adapter that loses it', async () => {
    const losesNan: Multiplier = async (...operands) => (await onCpu(...operands)).map((value) => value || 0);
    const assistant = new Assistant(async () => losesNan, ANY_SIZE);
    await assistant.multiply(input, weight, matmul);
    const spoilt = input.with(640, NaN);
    expect(await assistant.multiply(spoilt, weight, matmul)).toEqual(await matmul(spoilt, weight));
    expect(assistant).toMatchObject({ accepted: 0, fault: null });
  });

  test('opens no adapter for small products, and lets a slower one go', async () => {
    const clock = vi.spyOn(performance, 'now').mockReturnValue(0);
    const slow = vi.fn(lying(onCpu, 1, () => clock.mockReturnValue(50)));
    const open = vi.fn(async () => slow);
    const assistant = new Assistant(open, { ...ANY_SIZE, leastTokens: 100, mustBeFaster: true });
    await assistant.multiply(input.subarray(64), weight, matmul);
    expect(open).not.toHaveBeenCalled();
    for (let call = 0; call < 3; call++) await assistant.multiply(input, weight, matmul);
    clock.mockRestore();
    expect(slow).toHaveBeenCalledTimes(1);
    expect(assistant).toMatchObject({ accepted: 0, fault: null });
  });
});

describe('a diagnosis', () => {
  const runtimeConfig = { model: { rope: { theta: 500 } } };
  const request = { candidate: modelPath('llama'), reference: modelPath('llama'), prompt: 'Ada has a green owl. On' };
  async function run(choice: string) {
    vi.stubEnv('FAULTLINE_GPU_PRODUCTS', choice);
    return (await diagnose({ ...request, runtimeConfig, engine: 'cpu', decodeSteps: 0 })).result;
  }

  test('is the same to the last digit on a forced adapter, and names it', async () => {
    const [plain, forced] = [await run('auto'), await run('force')];
    expect(plain.causes[0]).toMatchObject({ id: 'rope-theta', confirmed: true });
    expect(plain.reference.productsOn).toBeUndefined();
    expect(forced).toEqual({ ...plain, reference: { ...plain.reference, productsOn: expect.stringMatching(/\w/) } });
  });

  test('is made again on the CPU when the adapter begins to lie, and says so', async () => {
    const honest = await createMultiplier(device());
    vi.mocked(createMultiplier).mockResolvedValueOnce(lying(honest, 4, (output) => (output[9] += 1)));
    const [plain, forced] = [await run('off'), await run('force')];
    const warning = expect.stringMatching(/gave other values than the CPU for layers\.0\..* was made again/);
    expect(forced).toEqual({ ...plain, warnings: [...plain.warnings, warning] });
  });

  test('refuses a choice that it does not know', async () => {
    await expect(run('yes')).rejects.toMatchObject({ code: 'usage' });
  });
});
