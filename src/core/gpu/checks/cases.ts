// What each kernel is checked on. Sizes are primes and near-misses of the kernels' own block sizes.
import type { KernelName } from '../../config/kernels.ts';
import {
  ACTIVATIONS,
  NATURAL_POSITIONS,
  type ActivationSpec,
  type AttentionSpec,
  type NormSpec,
  type RopeSpec,
} from '../../model/graph/settings.ts';
import { productWorkgroups } from '../geometry.ts';
import { PACKED_TYPES } from '../weights.ts';
import { floatWeight, randomRows, randomValues, randomWeight, withReplaced } from './inputs.ts';
import { bothSigns, EXTREMES, gridCase, gridRows, pastGrid, type KernelCase } from './kernel-case.ts';
import * as stages from './stage-cases.ts';
import * as trials from './trials.ts';
import type { HostRows } from './trials.ts';

/** Ties, subnormals, and both sides of the overflow. */
const F16_EDGES = [
  2 ** -25,
  3 * 2 ** -25,
  6e-8,
  6.1e-5,
  2 ** -14,
  1 + 2 ** -11,
  1 + 3 * 2 ** -11,
  65504,
  65519.9,
  65520,
];

const embedCases: KernelCase[] = [
  ...PACKED_TYPES.map((dtype) => ({
    name: '5 rows of 37 x 291, scaled, on a base',
    dtype,
    make: () => trials.embedTrial(randomWeight(dtype, 37, 291), [36, 0, 7, 7, 20], 16.5, randomRows(5, 291)),
  })),
  {
    name: 'F16 overflow',
    dtype: 'F16',
    isF16: true,
    make: () =>
      trials.embedTrial(floatWeight('F16', bothSigns([6e-8, 1, 40000, Infinity, NaN])), [0, 3, 4, 5, 7, 8], 2, null),
  },
  {
    name: 'a split table',
    kind: 'split',
    dtype: 'F16',
    make: () => trials.embedTrial(randomWeight('F16', 2100, 256), [2099, 0, 2047, 2048], 1, null),
  },
  {
    ...gridCase((items) => {
      const ids = Array.from({ length: Math.ceil(items / 2048) }, (_, token) => token % 5);
      return trials.embedTrial(randomWeight('F16', 5, 2048), ids, 1, null);
    }),
    dtype: 'F16',
  },
];

const RMS: NormSpec = { kind: 'rms', epsilon: 1e-6, weightOffset: 0 };
const LAYER: NormSpec = { kind: 'layer', epsilon: 1e-5, weightOffset: 0 };

function normCase(name: string, norm: NormSpec, input: () => HostRows, width: number): KernelCase {
  const bias = norm.kind === 'layer' ? randomValues(width, 1, 2) : null;
  return { name, make: () => trials.normTrial(input(), norm, randomValues(width, 1, 1), bias) };
}

const normCases: KernelCase[] = [
  normCase('RMS, 67 x 3', RMS, () => randomRows(67, 3), 3),
  normCase('RMS with +1, 3 x 1153', { ...RMS, weightOffset: 1 }, () => randomRows(3, 1153), 1153),
  normCase('RMS over heads of 65', RMS, () => randomRows(5, 195), 65),
  normCase('LayerNorm, 5 x 769', LAYER, () => withReplaced(randomRows(5, 769), { 3: 3000 }), 769),
  normCase('values below epsilon', RMS, () => randomRows(2, 63, 1e-5), 63),
  normCase('values of 1e15', RMS, () => randomRows(2, 63, 1e15), 63),
  normCase('zeros', LAYER, () => randomRows(2, 63, 0), 63),
  normCase('infinity and NaN', RMS, () => withReplaced(randomRows(3, 70), { 5: Infinity, 139: NaN }), 70),
  { ...normCase('F16', RMS, () => randomRows(5, 129), 129), isF16: true },
  gridCase((rows) => trials.normTrial(gridRows(2 * rows), RMS, Float32Array.of(0.5, -2), null)),
];

function productCases(operation: 'matmul' | 'matvec'): KernelCase[] {
  const product = (dtype: string, rows: number, columns: number, tokens: number, size = 1): KernelCase => {
    const count = operation === 'matvec' ? 1 : tokens;
    return {
      name: `${rows} x ${columns}, ${count === 1 ? 'one token' : `${count} tokens`}`,
      dtype,
      make: () => {
        const input = randomValues(count * columns, size);
        return trials.productTrial(operation, input, randomWeight(dtype, rows, columns), randomValues(rows, 1, 2));
      },
    };
  };
  const extremeWeight = withReplaced(randomRows(9, 70, 1, 1), {
    0: 65504,
    75: 6e-8,
    141: Infinity,
    279: -Infinity,
    300: NaN,
  });
  return [
    ...PACKED_TYPES.flatMap((dtype) => [
      product(dtype, 67, 768, 3),
      product(dtype, 35, 291, 19),
      product(dtype, 5, 3, 1),
    ]),
    { ...product('F16', 33, 97, 9, 1e15), name: 'values of 1e15' },
    { ...product('F16', 33, 97, 9, 2e4), name: 'F16 overflow', isF16: true },
    ...['F16', 'BF16'].map((dtype) => ({
      name: 'infinite and NaN weights',
      dtype,
      make: () => trials.productTrial(operation, randomValues(70), floatWeight(dtype, extremeWeight), null),
    })),
    {
      name: 'an infinite input',
      dtype: 'Q4_K',
      make: () => {
        const input = withReplaced(randomRows(operation === 'matvec' ? 1 : 3, 291), { 290: Infinity });
        return trials.productTrial(operation, input.values, randomWeight('Q4_K', 9, 291), null);
      },
    },
    { ...product('F16', 1031, 515, 2), name: 'a split matrix', kind: 'split' },
    { ...product('Q6_K', 2503, 512, 2), name: 'a split matrix', kind: 'split' },
    {
      name: 'past 65,535 workgroups',
      kind: 'grid',
      dtype: 'F16',
      make(variant) {
        const rows = pastGrid((count) => productWorkgroups(variant, count, 1));
        return trials.productTrial(operation, Float32Array.of(1.5), randomWeight('F16', rows, 1), null);
      },
    },
  ];
}

const ROPE: RopeSpec = {
  theta: 1e4,
  pairing: 'half',
  rotaryDim: 34,
  scaling: { type: 'none' },
  positions: NATURAL_POSITIONS,
};

function ropeCase(name: string, change: Partial<RopeSpec>, firstToken = 0, size = 1): KernelCase {
  return { name, make: () => trials.ropeTrial(randomRows(7, 102, size), { ...ROPE, ...change }, 34, firstToken) };
}

const ropeCases: KernelCase[] = [
  ropeCase('half-split pairs', {}),
  ropeCase('adjacent pairs', { pairing: 'adjacent' }),
  ropeCase('part of each head', { rotaryDim: 10 }),
  { ...ropeCase('a later part of each head', { rotaryDim: 10, firstDim: 21 }), needs: 'first_dim' },
  {
    ...ropeCase('adjacent pairs from an odd place', { rotaryDim: 10, firstDim: 21, pairing: 'adjacent' }),
    needs: 'first_dim',
  },
  ropeCase('no part of a head', { rotaryDim: 0 }),
  ropeCase('position 1,000,000', { theta: 1e6 }, 1e6),
  { ...ropeCase('F16 overflow', {}, 3, 65000), isF16: true },
  gridCase((count) => trials.ropeTrial(gridRows(count), { ...ROPE, rotaryDim: 4 }, 64, 0)),
];

const cacheCases: KernelCase[] = [
  { name: '7 tokens after 61', make: () => trials.cacheTrial(randomRows(7, 102), 34, 61) },
  { name: 'F16 edges', isF16: true, make: () => trials.cacheTrial(bothSigns([...F16_EDGES, ...EXTREMES]), 1, 0) },
  { name: 'a split cache', kind: 'split', make: () => trials.cacheTrial(randomRows(3, 340), 34, 2500) },
  gridCase((count) => trials.cacheTrial(gridRows(count), 64, 0)),
];

const CAUSAL: AttentionSpec = {
  scale: 0.17,
  softcap: null,
  causal: true,
  lookahead: 0,
  window: null,
  kvMapping: 'grouped',
  firstKey: 0,
};

interface AttentionShape {
  queries?: number;
  keys?: number;
  headDim?: number;
  valueDim?: number;
  size?: number;
  spoil?: Record<number, number>;
  sinks?: number[];
}

/** Six query heads on two KV heads. */
function attentionCase(name: string, change: Partial<AttentionSpec>, shape: AttentionShape = {}): KernelCase {
  const { queries = 11, keys = queries, headDim = 34, valueDim = headDim, size = 2, spoil = {}, sinks } = shape;
  return {
    name,
    needs: sinks ? 'sinks' : shape.valueDim ? 'VALUE_DIM' : undefined,
    make() {
      const [k, v] = [headDim, valueDim].map((dims, index) =>
        withReplaced(randomRows(keys, 2 * dims, size, index + 1), spoil),
      );
      const inputs = [randomRows(queries, 6 * headDim, size), k, v];
      return trials.attentionTrial(inputs, { ...CAUSAL, ...change }, headDim, sinks && Float32Array.from(sinks));
    },
  };
}

const attentionCases: KernelCase[] = [
  attentionCase('causal, 11 tokens', {}),
  attentionCase('one query on 131 keys', {}, { queries: 1, keys: 131 }),
  attentionCase('heads of 130', {}, { queries: 3, keys: 67, headDim: 130 }),
  attentionCase('heads of 512', { scale: 0.04 }, { queries: 2, keys: 5, headDim: 512 }),
  attentionCase('smaller value heads', {}, { valueDim: 21 }),
  attentionCase('larger value heads', {}, { queries: 3, keys: 67, valueDim: 130 }),
  attentionCase('sinks', { softcap: 2 }, { queries: 3, keys: 67, sinks: [0.5, -1, 4, 0, 200, -Infinity] }),
  attentionCase('sinks, and queries that see no key', { lookahead: -1 }, { sinks: [0.5, -1, 4, 0, 2, -200] }),
  attentionCase('a window of 5', { window: 5 }),
  attentionCase('no mask', { causal: false }),
  attentionCase('one key ahead', { lookahead: 1 }),
  attentionCase('queries that see no key', { lookahead: -1, firstKey: 3 }),
  attentionCase('KV heads by remainder', { kvMapping: 'remainder' }),
  attentionCase('the first KV head only', { kvMapping: 'first' }),
  attentionCase('scores far past the soft cap', { softcap: 5, scale: 1e4 }),
  attentionCase('scores of a million', { scale: 1e6 }),
  attentionCase('infinity and NaN in the cache', { window: 3 }, { spoil: { 70: Infinity, 580: NaN } }),
  { ...attentionCase('F16', {}), isF16: true },
  { ...attentionCase('a split cache', {}, { queries: 2, keys: 1100, headDim: 130 }), kind: 'split' },
  {
    ...gridCase((items) => {
      const tokens = Math.ceil(items / 64);
      const [k, v] = [1, 2].map((salt) => randomRows(tokens, 1, 1, salt));
      return trials.attentionTrial([gridRows(items), k, v], { ...CAUSAL, window: 2 }, 1);
    }),
    floor: 1,
  },
];

function casesOfActivation(activation: ActivationSpec['activation'], needs?: string): KernelCase[] {
  return [
    {
      name: `${activation}, gated, 3 x 257`,
      needs,
      make: () => trials.activationTrial(randomRows(3, 257, 6), { activation }, randomRows(3, 257, 1, 1)),
    },
    {
      name: `${activation}, extreme values`,
      needs,
      floor: 1,
      make: () => trials.activationTrial(bothSigns(EXTREMES), { activation }, null),
    },
  ];
}

const CLAMPED = { activation: 'quick_gelu', limit: 7, upOffset: 1 } as const;

const activationCases: KernelCase[] = [
  ...ACTIVATIONS.flatMap((activation) => casesOfActivation(activation)),
  ...casesOfActivation('sigmoid', 'SIGMOID'),
  ...casesOfActivation('identity', 'IDENTITY'),
  {
    name: 'clamped and shifted',
    needs: 'params.limit',
    make: () => trials.activationTrial(randomRows(3, 257, 12), CLAMPED, randomRows(3, 257, 12, 1)),
  },
  {
    name: 'extreme values, clamped',
    needs: 'params.limit',
    floor: 1,
    make: () => trials.activationTrial(bothSigns(EXTREMES), CLAMPED, bothSigns(EXTREMES.toReversed())),
  },
  {
    name: 'F16 overflow',
    isF16: true,
    make: () => trials.activationTrial(randomRows(3, 65, 400), { activation: 'silu' }, randomRows(3, 65, 400, 1)),
  },
  gridCase((count) => trials.activationTrial(gridRows(count), { activation: 'relu' }, null)),
];

const residualCases: KernelCase[] = [
  { name: '3 x 257', make: () => trials.residualTrial(randomRows(3, 257), randomRows(3, 257, 1, 1)) },
  { name: 'extreme values', make: () => trials.residualTrial(bothSigns(EXTREMES), bothSigns(EXTREMES.toReversed())) },
  {
    name: 'F16 overflow',
    isF16: true,
    make: () => trials.residualTrial(randomRows(3, 65, 6e4), randomRows(3, 65, 6e4, 1)),
  },
  gridCase((count) => trials.residualTrial(gridRows(count), gridRows(count, 1))),
];

const softcapCases: KernelCase[] = [
  { name: '3 x 257', make: () => trials.softcapTrial(randomRows(3, 257, 60), 30) },
  { name: 'extreme values', make: () => trials.softcapTrial(bothSigns(EXTREMES), 1) },
  { name: 'F16', isF16: true, make: () => trials.softcapTrial(randomRows(3, 65, 60), 30) },
  gridCase((count) => trials.softcapTrial(gridRows(count), 3)),
];

function sampleCase(name: string, count: number, logits: Record<number, number>, seen: number[] = []): KernelCase {
  return {
    name,
    make: () => trials.sampleTrial(withReplaced(randomRows(1, count), logits).values, seen, [0, 70], 1.3),
  };
}

const sampleCases: KernelCase[] = [
  sampleCase('50,257 logits', 50257, { 50256: 2 }),
  sampleCase('a tie, and a stop token', 131, { 70: 2, 130: 2, 71: 2 }),
  sampleCase('a penalty on the best', 131, { 5: 2, 9: 1.9 }, [5]),
  sampleCase('a penalty on negative logits', 3, { 0: -1, 1: -1.2, 2: -1.25 }, [0]),
  sampleCase('NaN and infinity', 131, { 0: NaN, 64: NaN, 100: Infinity, 130: NaN }),
  sampleCase('only NaN', 3, { 0: NaN, 1: NaN, 2: NaN }),
];

export const KERNEL_CASES: Record<KernelName, KernelCase[]> = {
  embed: embedCases,
  norm: normCases,
  matmul: productCases('matmul'),
  matvec: productCases('matvec'),
  rope: ropeCases,
  kv_store: cacheCases,
  attention: attentionCases,
  activation: activationCases,
  residual: residualCases,
  softcap: softcapCases,
  scale: stages.scaleCases,
  select: stages.selectCases,
  router: stages.routerCases,
  experts: stages.expertsCases,
  convolution: stages.convolutionCases,
  delta_rule: stages.deltaRuleCases,
  sample: sampleCases,
};
