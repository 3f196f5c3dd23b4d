// A digest of what each part of the SIMD module computes. Run as a program, it prints them in 256-bit vectors.
import { createHash } from 'node:crypto';
import { Blake3 } from '../../src/core/compute/blake3.ts';
import { packValues, segmentEnergies, totalsOf } from '../../src/core/formats/scan-values.ts';
import { allInF16 } from '../../src/core/reference/in-chunks.ts';
import { matmul } from '../../src/core/reference/matmul.ts';
import { activateFast } from '../../src/core/reference/operations/activation.ts';
import { attendFast } from '../../src/core/reference/operations/fast-attention.ts';
import { normalizeFast } from '../../src/core/reference/operations/norm.ts';
import { add } from '../../src/core/reference/operations/sum.ts';
import { useWideVectors } from '../../src/main/compute/wide-vectors.ts';
import { randomBytes, randomValues, randomWeight, WEIGHT_TYPES } from '../support/packed.ts';

const digestOf = (values: NodeJS.ArrayBufferView) => createHash('sha256').update(values).digest('hex');

export async function digests() {
  const found: Record<string, unknown> = {};
  const input = randomValues(35 * 1280, 2);
  for (const dtype of WEIGHT_TYPES) {
    const weight = randomWeight(dtype, 13, 1280);
    const bytes = await weight.readPacked(0, 13);
    found[`${dtype} product`] = digestOf(await matmul(input, weight));
    found[`${dtype} totals`] = totalsOf(dtype, bytes, 13 * 1280);
    found[`${dtype} energies`] = digestOf(segmentEnergies({ dtype, bytes }, packValues(input), 13, 1280));
  }
  const [q, k, v] = [3, 4, 5].map((seed) => randomValues(301 * 40, seed));
  const attention = { scale: 0.7, softcap: 9, causal: true, lookahead: 0, window: 280, firstKey: 0 };
  const heads = { numHeads: 2, numKvHeads: 2, headDim: 20 };
  const disturb = { share: 0.01, seed: 1 };
  found.attention = digestOf(attendFast({ q, k, v, disturb }, { ...attention, kvMapping: 'grouped' }, heads));
  found.activation = digestOf(activateFast(q, 'gelu_tanh', k));
  found.rounding = digestOf(allInF16(q));
  found.sum = digestOf(add(q, k));
  found.norm = digestOf(normalizeFast(q, { kind: 'rms', epsilon: 1e-5, weightOffset: 1 }, k.slice(0, 40), null));
  found.hash = new Blake3().update(randomBytes(140_000, 1)).digest();
  return found;
}

if (import.meta.main) {
  useWideVectors();
  console.log(JSON.stringify(await digests()));
}
