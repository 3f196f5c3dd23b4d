// The settings of each operation. All are plain JSON.

export interface OperationSettings {
  /** Looks each token up in a table. Where there are `positions`, rows of a second table are added. */
  embed: { scale: number; positions: Positions | null };
  norm: NormSpec;
  /** The input times a transposed matrix, plus any bias. */
  linear: null;
  rope: RopeSpec;
  /** Reads queries, keys and values. */
  attention: AttentionSpec & Heads;
  /** Of the first input, times any second. */
  activation: ActivationSpec;
  /** The first input, plus the second times `scale`. */
  sum: { scale: number };
  /** Values become cap * tanh(value / cap). */
  softcap: { cap: number };
  copy: null;
}

export type Operation = keyof OperationSettings;

/** Token i has position i * stride + offset. A correct model has stride 1 and offset 0. */
export interface Positions {
  stride: number;
  offset: number;
}

/**
 * normalized * (weight + weightOffset) + bias, over each run of as many values as the weight has. `layer` subtracts the
 * mean first.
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
  /** How many leading values of each head are rotated. */
  rotaryDim: number;
  scaling: RopeScaling;
  positions: Positions;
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
  activation: Activation;
}

export const NATURAL_POSITIONS: Positions = { stride: 1, offset: 0 };
