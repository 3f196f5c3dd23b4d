// The cases of the kernels that are checked as whole stages.
import type { ColumnRun, DeltaRuleSpec, ExpertsSpec, Operation, RouterSpec } from '../../model/graph/settings.ts';
import type { Computation } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import type { WeightedStage } from '../../reference/operation.ts';
import { floatWeight, randomRows, randomWeight, withReplaced } from './inputs.ts';
import { bothSigns, EXTREMES, gridCase, gridRows, type KernelCase } from './kernel-case.ts';
import { expertsTrial, stageTrial } from './stage-trials.ts';
import { rowCount, type KernelTrial, type HostRows } from './trials.ts';

function stageOf<Of extends Operation>(
  computation: Computation<Of>,
  width: number,
  weights: Weight[] = [],
): WeightedStage<Of> {
  return {
    name: 'a test stage',
    step: null,
    layer: null,
    role: null,
    headDim: null,
    inputs: [],
    width,
    weights,
    ...computation,
  };
}

function vector(kind: 'weight' | 'bias', rows: HostRows): Weight {
  return { ...floatWeight('F32', rows), name: `test.${kind}` };
}

function scaleTrial(input: HostRows, factor: number, period?: number): KernelTrial {
  const weights = period ? [vector('weight', randomRows(1, period, 2, 1))] : [];
  return stageTrial(stageOf<'scale'>({ operation: 'scale', settings: { factor } }, input.width, weights), [input]);
}

export const scaleCases: KernelCase[] = [
  { name: 'by a constant, 3 x 257', make: () => scaleTrial(randomRows(3, 257), 0.22) },
  { name: 'by a weight of one value', make: () => scaleTrial(randomRows(3, 257), 1, 1) },
  { name: 'by a weight for each column', make: () => scaleTrial(randomRows(3, 257), -1.5, 257) },
  { name: 'extreme values', make: () => scaleTrial(bothSigns(EXTREMES), 3) },
  { name: 'F16 overflow', isF16: true, make: () => scaleTrial(randomRows(3, 65, 6e4), 2) },
  gridCase((count) => scaleTrial(gridRows(count), 0.3, 64)),
];

function selectTrial(repeats: number, parts: [HostRows, ColumnRun][]): KernelTrial {
  const runs = parts.map(([, run]) => run);
  const width = repeats * runs.reduce((sum, { size }) => sum + size, 0);
  const inputs = parts.map(([rows]) => rows);
  return stageTrial(stageOf<'select'>({ operation: 'select', settings: { repeats, runs } }, width), inputs);
}

export const selectCases: KernelCase[] = [
  { name: 'one run of a row', make: () => selectTrial(1, [[randomRows(7, 257), { first: 67, size: 65, stride: 0 }]]) },
  {
    name: 'heads that share their ends',
    make: () =>
      selectTrial(3, [
        [randomRows(7, 111), { first: 2, size: 33, stride: 37 }],
        [randomRows(7, 13), { first: 1, size: 11, stride: 0 }],
      ]),
  },
  {
    name: 'extreme values, repeated',
    make: () => selectTrial(5, [[bothSigns(EXTREMES), { first: 0, size: 1, stride: 0 }]]),
  },
  {
    name: 'F16 overflow',
    isF16: true,
    make: () => selectTrial(1, [[randomRows(3, 65, 9e4), { first: 1, size: 63, stride: 0 }]]),
  },
  gridCase((count) => selectTrial(2, [[gridRows(count), { first: 0, size: 32, stride: 32 }]])),
];

const TOP_3: RouterSpec = { scoring: 'softmax', topK: 3, groups: 1, topGroups: 1, normalize: true, scale: 1 };

function routerTrial(logits: HostRows, change: Partial<RouterSpec>, kinds: ('weight' | 'bias')[] = []): KernelTrial {
  const weights = kinds.map((kind, salt) => vector(kind, randomRows(1, logits.width, 0.5, salt + 1)));
  const settings = { ...TOP_3, ...change };
  return stageTrial(stageOf<'router'>({ operation: 'router', settings }, logits.width, weights), [logits]);
}

/** The rows of `values` over and over, to this length. */
function repeated(values: Float32Array, length: number): Float32Array {
  const whole = new Float32Array(length);
  for (let start = 0; start < length; start += values.length) whole.set(values.subarray(0, length - start), start);
  return whole;
}

const GROUPED: Partial<RouterSpec> = { scoring: 'sigmoid', topK: 5, groups: 5, topGroups: 2, scale: 2.5 };

export const routerCases: KernelCase[] = [
  { name: '3 of 35, normalized', make: () => routerTrial(randomRows(67, 35, 4), {}) },
  {
    name: 'not normalized, with scales',
    make: () => routerTrial(randomRows(67, 35, 4), { normalize: false }, ['weight']),
  },
  { name: '10 of 513', make: () => routerTrial(randomRows(3, 513, 4), { topK: 10 }) },
  { name: 'sigmoid, in groups, with a bias', make: () => routerTrial(randomRows(67, 35, 4), GROUPED, ['bias']) },
  { name: 'groups of one', make: () => routerTrial(randomRows(7, 35, 4), { groups: 35, topGroups: 4 }) },
  { name: 'ties', make: () => routerTrial(withReplaced(randomRows(2, 35, 0), { 69: 1 }), GROUPED) },
  { name: 'logits of a million', make: () => routerTrial(randomRows(7, 35, 1e6), {}) },
  {
    name: 'infinity and NaN',
    make: () => routerTrial(withReplaced(randomRows(3, 35), { 5: Infinity, 36: -Infinity, 80: NaN }), {}),
  },
  { name: 'F16', isF16: true, make: () => routerTrial(randomRows(7, 35, 4), {}) },
  gridCase((tokens) => {
    // The CPU would take many seconds over millions of tokens, so they repeat with a prime period.
    const period = randomRows(1009, 2, 4);
    const settings = { topK: 1, normalize: false };
    const trial = routerTrial({ values: repeated(period.values, 2 * tokens), width: 2 }, settings);
    return { ...trial, onCpu: async () => repeated(await routerTrial(period, settings).onCpu(), 2 * tokens) };
  }),
];

const EXPERTS: ExpertsSpec = { count: 5, size: 37, activation: 'silu', limit: null, upOffset: 0 };

/** Each token has some of the experts, but none has expert 1. */
function mixTrial(input: HostRows, change: Partial<ExpertsSpec>, dtype = 'F32', isBiased = false): KernelTrial {
  const settings = { ...EXPERTS, ...change };
  const { count, size } = settings;
  const shapes = { gate: [size, input.width], up: [size, input.width], down: [input.width, size] };
  const weights = Array.from({ length: count }).flatMap((_, expert) =>
    Object.entries(shapes).flatMap(([part, [rows, columns]], index) => {
      const [module, salt] = [`experts.${expert}.${part}_proj`, 3 * expert + index];
      const matrix = { ...randomWeight(dtype, rows, columns, salt), name: `${module}.weight` };
      const bias = { ...floatWeight('F32', randomRows(1, rows, 1, salt)), name: `${module}.bias` };
      return isBiased ? [matrix, bias] : [matrix];
    }),
  );
  const draws = randomRows(rowCount(input), count).values;
  const shares = draws.map((draw, index) => (count > 1 && (draw < 0 || index % count === 1) ? 0 : draw));
  const stage = stageOf<'experts'>({ operation: 'experts', settings }, input.width, weights);
  return expertsTrial(stage, [input, { values: shares, width: count }], 'matmul');
}

export const expertsCases: KernelCase[] = [
  { name: '19 tokens on 5 experts', make: () => mixTrial(randomRows(19, 67), {}) },
  { name: 'one token', make: () => mixTrial(randomRows(1, 67), { count: 9 }) },
  {
    name: 'packed and clamped, with biases',
    dtype: 'MXFP4',
    make: () => mixTrial(randomRows(7, 67), { activation: 'quick_gelu', limit: 1.5, upOffset: 1 }, 'MXFP4', true),
  },
  { name: 'NaN in one token', make: () => mixTrial(withReplaced(randomRows(7, 67), { 70: NaN }), {}) },
  { name: 'F16', isF16: true, make: () => mixTrial(randomRows(7, 67), {}) },
  { ...gridCase((count) => mixTrial(gridRows(count), { count: 1, size: 1, activation: 'relu' })), floor: 100 },
];

function convolutionTrial(input: HostRows, taps: number, passRows?: number[]): KernelTrial {
  const { width } = input;
  const weights = [vector('weight', randomRows(width, taps, 1, 1)), vector('bias', randomRows(1, width, 1, 2))];
  return stageTrial(
    stageOf<'convolution'>({ operation: 'convolution', settings: null }, width, weights),
    [input],
    passRows,
  );
}

export const convolutionCases: KernelCase[] = [
  { name: '4 taps, 11 x 131', make: () => convolutionTrial(randomRows(11, 131), 4) },
  { name: 'passes of 2, 5, 1, 1 and 2 tokens', make: () => convolutionTrial(randomRows(11, 131), 4, [2, 5, 1, 1, 2]) },
  { name: 'one tap', make: () => convolutionTrial(randomRows(3, 131), 1, [2, 1]) },
  {
    name: 'infinity and NaN',
    make: () => convolutionTrial(withReplaced(randomRows(7, 67), { 5: Infinity, 140: NaN }), 3),
  },
  { name: 'F16 overflow', isF16: true, make: () => convolutionTrial(randomRows(7, 67, 6e4), 3) },
  gridCase((count) => convolutionTrial(gridRows(count), 2)),
];

const DELTA_RULE: DeltaRuleSpec = { keyHeads: 2, valueHeads: 6, keyDim: 13, valueDim: 17, kvMapping: 'grouped' };

interface DeltaRuleInputs {
  passRows?: number[];
  /** The sizes of Q, K and V, and of the two gates' logits. */
  size?: number;
  gateSize?: number;
  spoil?: Record<number, number>;
}

function deltaRuleTrial(change: Partial<DeltaRuleSpec>, shape: DeltaRuleInputs = {}): KernelTrial {
  const { passRows = [11], size = 1, gateSize = 3, spoil = {} } = shape;
  const settings = { ...DELTA_RULE, ...change };
  const { keyHeads, valueHeads, keyDim, valueDim } = settings;
  const [tokens, width] = [passRows.reduce((sum, rows) => sum + rows), valueHeads * valueDim];
  const weights = [vector('weight', randomRows(1, valueHeads, 3, 1)), vector('bias', randomRows(1, valueHeads, 1, 2))];
  const qkv = withReplaced(randomRows(tokens, 2 * keyHeads * keyDim + width, size), spoil);
  const gates = [3, 4].map((salt) => randomRows(tokens, valueHeads, gateSize, salt));
  return stageTrial(
    stageOf<'delta_rule'>({ operation: 'delta_rule', settings }, width, weights),
    [qkv, ...gates],
    passRows,
  );
}

export const deltaRuleCases: KernelCase[] = [
  { name: '11 tokens', make: () => deltaRuleTrial({}) },
  { name: 'passes of 67, 1, 1 and 3 tokens', make: () => deltaRuleTrial({}, { passRows: [67, 1, 1, 3] }) },
  { name: 'key heads by remainder', make: () => deltaRuleTrial({ kvMapping: 'remainder' }) },
  { name: 'the first key head only', make: () => deltaRuleTrial({ kvMapping: 'first' }) },
  { name: 'keys below epsilon', make: () => deltaRuleTrial({}, { size: 1e-4 }) },
  { name: 'zeros', make: () => deltaRuleTrial({}, { size: 0 }) },
  { name: 'gates of 200', floor: 1e-3, make: () => deltaRuleTrial({}, { gateSize: 200 }) },
  { name: 'NaN in a key and in a value', make: () => deltaRuleTrial({}, { spoil: { 800: NaN, 1230: NaN } }) },
  { name: 'F16', isF16: true, make: () => deltaRuleTrial({}) },
  {
    name: 'a split state',
    kind: 'split',
    make: () => deltaRuleTrial({ keyHeads: 3, valueHeads: 69, keyDim: 61, valueDim: 63 }, { passRows: [2, 1] }),
  },
  gridCase((count) => {
    const heads = { keyHeads: 1, valueHeads: Math.ceil(count / 4096), keyDim: 1, valueDim: 4096 };
    return deltaRuleTrial(heads, { passRows: [1] });
  }),
];
