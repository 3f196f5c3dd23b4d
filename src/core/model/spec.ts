/** Every setting that decides what a model computes, whatever file it came from. Plain JSON. */
export interface ModelSpec {
  /** `llama`, `qwen2`, `qwen3`, `gemma2`, `gemma3` or `gpt2`. For display: no forward pass branches on it. */
  family: string;
  vocabSize: number;
  hiddenSize: number;
  intermediateSize: number;
  numHeads: number;
  numKvHeads: number;
  headDim: number;
  maxPositions: number;
  /** Multiplies each token's embedding: 1, or sqrt(hiddenSize) in Gemma. */
  embeddingScale: number;
  /** Where set, rows of `embed_positions.weight` are added to the embeddings. */
  learnedPositions: Positions | null;
  layers: LayerSpec[];
  finalNorm: NormSpec | null;
  /** Whether the output head is `embed_tokens.weight` rather than `lm_head.weight`. */
  tiedHead: boolean;
  /** Logits become cap * tanh(logit / cap). */
  logitSoftcap: number | null;
  /** Tokens that end generation. */
  eosTokenIds: number[];
  precision: PrecisionSpec;
}

/** `f16` rounds each step's output, or each cached key and value, to F16: past 65,504 that is infinity. */
interface PrecisionSpec {
  activations: 'f32' | 'f16';
  kvCache: 'f32' | 'f16';
}

/** Token i has position i * stride + offset. A sound model has stride 1 and offset 0. */
export interface Positions {
  stride: number;
  offset: number;
}

/**
 * h = x + post_attention_norm(attention(input_norm(x)))
 * y = h + post_ffn_norm(ffn(ffn_norm(h)))
 */
export interface LayerSpec {
  /** Null where the layer has no such norm: its input passes through. */
  norms: Record<LayerNormName, NormSpec | null>;
  rope: RopeSpec | null;
  /** In place of `rope`, where a patch turns the queries or the keys alone. */
  queryRope?: RopeSpec;
  keyRope?: RopeSpec;
  attention: AttentionSpec;
  ffn: FfnSpec;
}

/** `q_norm` and `k_norm` act on each head, before RoPE. */
export const LAYER_NORMS = [
  'input_norm',
  'q_norm',
  'k_norm',
  'post_attention_norm',
  'ffn_norm',
  'post_ffn_norm',
] as const;
export type LayerNormName = (typeof LAYER_NORMS)[number];

/** normalized * (weight + weightOffset) + bias, where the model has a bias. `layer` subtracts the mean first. */
export interface NormSpec {
  kind: 'rms' | 'layer';
  epsilon: number;
  /** 1 in Gemma, whose weights are stored around zero; else 0. */
  weightOffset: number;
  /** A fault: each square, or their sum, is held in F16. Where that overflows, the row is normalized to zeros. */
  squaresInF16?: 'each' | 'sum';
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
  /** 0 in a sound model; -1 hides a token's own key. A query that sees no key gives zeros. */
  lookahead: number;
  window: number | null;
  /** Which KV head serves query head h. `grouped`: floor(h / group size). `remainder`: h mod numKvHeads. `first`: 0. */
  kvMapping: 'grouped' | 'remainder' | 'first';
  /** Keys before this token are hidden. 0 in a sound model. */
  firstKey: number;
  cache?: CacheFault;
  /** A fault: query-key products are held in F16. `all`: masked ones too, as where the mask is added to them. */
  scoresInF16?: 'visible' | 'all';
}

/** What a broken KV cache shows a query. Slot j should hold token j; a range is [first, end). */
export interface CacheFault {
  /** Slots that are not seen, or that hold zeros. Neither includes the query's own. */
  hidden?: [number, number];
  zeroed?: [number, number];
  /** The query's own slot is read before it is written. */
  ownSlotEmpty?: boolean;
  /** Slots of zeros are seen past the last token: this many, or all before that one. */
  extraSlots?: number;
  readsUpTo?: number;
  /** The keys are cached as they were before RoPE: all, or all but the query's own. */
  unrotated?: 'all' | 'earlier';
  /** Slot j holds the value of token j - valueLag. */
  valueLag?: number;
}

/** The faults in a spec that only the CPU reference can make, by their keys in a patch. */
export function cpuOnlySettings({ layers, finalNorm }: ModelSpec): string[] {
  const norms = [finalNorm, ...layers.flatMap((layer) => Object.values(layer.norms))];
  const isSet = {
    'attention.cache': layers.some(({ attention }) => attention.cache),
    'attention.scoresInF16': layers.some(({ attention }) => attention.scoresInF16),
    squaresInF16: norms.some((norm) => norm?.squaresInF16),
  };
  return Object.entries(isSet).flatMap(([key, set]) => (set ? [key] : []));
}

export const ACTIVATIONS = ['silu', 'gelu', 'gelu_tanh', 'quick_gelu', 'relu', 'relu2'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

/** Gated: down(activation(gate(x)) * up(x)). Otherwise: down(activation(up(x))). */
export interface FfnSpec {
  activation: Activation;
  gated: boolean;
}

export const NATURAL_POSITIONS: Positions = { stride: 1, offset: 0 };
export const FULL_PRECISION: PrecisionSpec = { activations: 'f32', kvCache: 'f32' };
