// The settings of each operation.
import type { ModuleSpec } from '../modules/runner.ts';

export interface OperationSettings {
  /** Looks each token up in a table. Where there are `positions`, rows of a second table are added. */
  embed: { scale: number; positions: Positions | null };
  norm: NormSpec;
  /** The input times a transposed matrix, plus any bias. */
  linear: null;
  rope: RopeSpec;
  /** Reads queries, keys and values. Any weight is the sinks: for each head, the score of a key that has no value. */
  attention: AttentionSpec & Heads;
  /** Of the first input, times any second. */
  activation: ActivationSpec;
  /** The first input, plus the second times `scale`. */
  sum: { scale: number };
  /** Values become cap * tanh(factor * value / cap). */
  softcap: { cap: number; factor: number };
  /** The input times `factor`, and times any weight, which has one value or one for each column. */
  scale: { factor: number };
  /** A row is `repeats` groups, each of one run of columns from every input. */
  select: { repeats: number; runs: ColumnRun[] };
  /** From each expert's logit to its share in the mix, which is zero unless it is chosen. */
  router: RouterSpec;
  /** The sum of each expert's gated FFN of the first input, by its share in the second. */
  experts: ExpertsSpec;
  /** Each column is a sum over its last few rows, by a matrix [columns, taps] whose last tap is the row's own. */
  convolution: null;
  /** Reads Q, K and V side by side, the decay's logits, and those of the write strength. */
  delta_rule: DeltaRuleSpec;
  /** One vector for all the rows. Every row of the output holds it. */
  pool: PoolSpec;
  module: ModuleSpec;
  copy: null;
}

export type Operation = keyof OperationSettings;

export const POOL_MODES = ['mean', 'cls', 'last', 'max', 'sum'] as const;

export interface PoolSpec {
  mode: (typeof POOL_MODES)[number];
}

/** In group g: `size` columns, from `first + g * stride` on. */
export interface ColumnRun {
  first: number;
  size: number;
  stride: number;
}

/** Token i has position i * stride + offset. A correct model has stride 1 and offset 0. */
export interface Positions {
  stride: number;
  offset: number;
}

/**
 * normalized * (weight + weightOffset) + bias, over each run of as many values as the weight has. Without
 * a weight, that is each head, and the weight is 1. `layer` subtracts the mean first.
 */
export interface NormSpec {
  kind: 'rms' | 'layer';
  epsilon: number;
  /** 1 in Gemma, whose weights are stored around zero; else 0. */
  weightOffset: number;
}

export interface RopeSpec {
  /** Pair j turns by position * theta^(-2j / rotaryDim), before scaling. */
  theta: number;
  /** `half`: pair j is (j, j + rotaryDim / 2), as in Hugging Face. `adjacent`: it is (2j, 2j + 1). */
  pairing: 'half' | 'adjacent';
  /** How many values of each head are rotated: from `firstDim` on, or else the leading ones. */
  rotaryDim: number;
  firstDim?: number;
  scaling: RopeScaling;
  positions: Positions;
  /** The queries at position p are also multiplied by 1 + beta * ln(1 + floor(p / period)). */
  temperature?: { beta: number; period: number };
}

export type RopeScaling =
  | { type: 'none' }
  | { type: 'linear'; factor: number }
  | { type: 'llama3'; factor: number; lowFreqFactor: number; highFreqFactor: number; originalMaxPositions: number }
  | {
      type: 'yarn';
      factor: number;
      betaFast: number;
      betaSlow: number;
      originalMaxPositions: number;
      /** Multiplies both cosine and sine. */
      attentionFactor: number;
      /** Whether the ramp's ends are rounded to whole pairs. */
      truncate: boolean;
    }
  /** The divisors are `long` in a pass that takes the sequence past the original length, and `short` before. */
  | { type: 'longrope'; short: number[]; long: number[]; originalMaxPositions: number; attentionFactor: number }
  /** Pair j's frequency is divided by divisors[j]: GGUF's `rope_freqs.weight`. */
  | { type: 'divisors'; divisors: number[] };

/** Query i sees key j where j <= i + lookahead (if causal) and i - j < window (if there is one). */
export interface AttentionSpec {
  /** Multiplies each query-key product. */
  scale: number;
  /** Scaled scores become cap * tanh(score / cap). */
  softcap: number | null;
  causal: boolean;
  /** 0 in a correct model; -1 hides a token's own key. A query that sees no key gives zeros. */
  lookahead: number;
  window: number | null;
  /** Which KV head serves query head h. `grouped`: floor(h / group size). `remainder`: h mod numKvHeads. `first`: 0. */
  kvMapping: 'grouped' | 'remainder' | 'first';
  /** Keys before this token are hidden. 0 in a correct model. */
  firstKey: number;
}

export interface Heads {
  numHeads: number;
  numKvHeads: number;
  /** Of queries and keys. */
  headDim: number;
}

export const ACTIVATIONS = ['silu', 'gelu', 'gelu_tanh', 'quick_gelu', 'relu', 'relu2'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

export interface ActivationSpec {
  /** The last two are gates in other blocks, and no FFN's activation. */
  activation: Activation | 'sigmoid' | 'identity';
}

/**
 * The logits become scores. The `topK` best by score plus any selection bias are chosen, from the `topGroups` groups
 * whose two best add up to most. A chosen expert's share is its score, times any scale of its own.
 */
export interface RouterSpec {
  scoring: 'softmax' | 'sigmoid';
  topK: number;
  /** Of consecutive experts. */
  groups: number;
  topGroups: number;
  /** Whether the chosen scores are divided by their sum. */
  normalize: boolean;
  scale: number;
}

/** Each expert is down(activation(min(gate, limit)) * (clamp(up, -limit, limit) + upOffset)). */
export interface ExpertsSpec {
  count: number;
  /** Of one expert's gate. */
  size: number;
  activation: Activation;
  limit: number | null;
  upOffset: number;
}

/**
 * Each value head has a state [keyDim, valueDim]. For each token, with q and k of unit length:
 * state *= exp(-exp(weight) * softplus(decay + bias)); state += k (v - k state) * sigmoid(strength);
 * output = q state / sqrt(keyDim).
 */
export interface DeltaRuleSpec {
  keyHeads: number;
  valueHeads: number;
  keyDim: number;
  valueDim: number;
  /** Which Q and K head serves a value head, as in AttentionSpec. */
  kvMapping: AttentionSpec['kvMapping'];
}

export const NATURAL_POSITIONS: Positions = { stride: 1, offset: 0 };
