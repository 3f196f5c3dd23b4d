import { z } from 'zod';
import { PACK_ORDERS, TRANSPOSITIONS } from '../../formats/packed/packing.ts';
import { BLOCK_NORMS } from '../blocks/index.ts';
import { ACTIVATIONS, POOL_MODES } from '../graph/settings.ts';
import { stageEdit } from './stage-schema.ts';

// A null in a merge patch deletes its key, so a setting is switched off with "none".
const none = z.literal('none');
const positive = z.number().positive();

const positions = z.strictObject({
  stride: z.number().describe('Positions per token: 1 in a correct model, 0 where the position never advances.'),
  offset: z.number().describe("Added to every token's position."),
});

const norm = z.strictObject({
  kind: z.enum(['rms', 'layer']).describe('"layer" subtracts the mean first.'),
  epsilon: z.number().nonnegative().describe('Added to the mean square, under the root.'),
  weightOffset: z.number().describe('Added to each weight: 1 in Gemma, else 0.'),
  squaresInF16: z.enum(['each', 'sum']).describe('Holds each square, or their sum, in F16. CPU only.'),
  skip: z.boolean().describe('Passes the input through unchanged.'),
});

const scaling = z.strictObject({
  type: z.enum(['none', 'linear', 'llama3', 'yarn', 'longrope', 'divisors']),
  factor: positive.describe('How much the low frequencies are slowed.'),
  lowFreqFactor: positive,
  highFreqFactor: positive,
  originalMaxPositions: positive,
  betaFast: positive,
  betaSlow: positive,
  attentionFactor: positive.describe('YaRN and LongRoPE: multiplies both cosine and sine.'),
  truncate: z.boolean(),
  short: z.array(positive).describe('LongRoPE: a divisor for each pair, up to the original length.'),
  long: z.array(positive).describe('LongRoPE: the same, past it.'),
  divisors: z.array(positive).describe("One for each pair, as in GGUF's rope_freqs."),
});

const rope = z.strictObject({
  theta: positive.describe('The base of the rotation frequencies.'),
  pairing: z.enum(['half', 'adjacent']).describe('Which two values of a head turn together.'),
  rotaryDim: z.int().nonnegative().multipleOf(2).describe('How many leading values of each head are rotated.'),
  scaling: scaling.partial().describe('Long-context scaling of the frequencies.'),
  positions: positions.partial(),
  temperature: z
    .strictObject({ beta: z.number(), period: positive })
    .describe('Multiplies by 1 + beta * ln(1 + floor(position / period)).'),
});

const slots = z.tuple([z.int().nonnegative(), z.int().positive()]);
const slotCount = z
  .int()
  .nonnegative()
  .max(1 << 17);

const cache = z.strictObject({
  hidden: slots.describe("Slots [first, end) are not seen, apart from the query's own."),
  zeroed: slots.describe("Slots [first, end) hold zeros, apart from the query's own."),
  ownSlotEmpty: z.boolean().describe("The query's own slot is read before it is written."),
  extraSlots: slotCount.describe('How many slots of zeros are seen past the last token.'),
  readsUpTo: slotCount.describe('Every slot before this one is seen, written or not.'),
  unrotated: z.enum(['all', 'earlier']).describe("Keys are cached before RoPE: all, or all but the query's own."),
  valueLag: slotCount.describe('Slot j holds the value of token j minus this.'),
});

const attention = z.strictObject({
  cache: cache.partial().describe('What a broken KV cache shows each query. CPU only.'),
  scoresInF16: z
    .enum(['visible', 'all'])
    .describe('Holds query-key products in F16; "all" has masked ones too. CPU only.'),
  scale: z.number().describe('Multiplies each query-key product.'),
  softcap: z.union([positive, none]).describe('Scores become cap * tanh(score / cap).'),
  causal: z.boolean().describe('Whether later tokens are hidden.'),
  lookahead: z.int().describe("How many later keys a token sees: 0 in a correct model; -1 hides the token's own key."),
  window: z.union([z.int().positive(), none]).describe('How many of the newest keys a token sees.'),
  kvMapping: z.enum(['grouped', 'remainder', 'first']).describe('Which KV head serves each query head.'),
  firstKey: z.int().nonnegative().describe('Keys before this token are hidden.'),
  sinks: z.literal(false).describe("Leaves out each head's sink."),
});

const router = z.strictObject({
  scoring: z.enum(['softmax', 'sigmoid']).describe('How logits become scores.'),
  topK: z.int().positive().describe('How many experts a token gets.'),
  groups: z.int().positive().describe('How many groups the experts form.'),
  topGroups: z.int().positive().describe('How many of those a token may choose from.'),
  normalize: z.boolean().describe('Whether the chosen scores are divided by their sum.'),
  scale: z.number().describe("Multiplies each chosen expert's weight."),
});

const ffn = z.strictObject({
  activation: z.enum(ACTIVATIONS),
  limit: z.union([positive, none]).describe('In experts: clamps the gate from above, and the up projection both ways.'),
  upOffset: z.number().describe('In experts: added to the up projection.'),
});

const stateLost = z.boolean().describe('Each decode step begins with an empty state. CPU only.');

const layerSettings = z
  .strictObject({
    norms: z
      .partialRecord(z.enum(['all', ...BLOCK_NORMS]), norm.partial())
      .describe(
        'By norm, such as "input_norm", "q_norm" or "ffn_norm". "all" outside "layers" takes in the final norm too.',
      ),
    rope: rope.partial().describe('Rotary position embedding.'),
    queryRope: rope.partial().describe('The same, for the queries alone.'),
    keyRope: rope.partial().describe('The same, for the keys alone.'),
    attention: attention.partial(),
    convolution: z.strictObject({ stateLost }).partial(),
    recurrence: z.strictObject({ stateLost, kvMapping: attention.shape.kvMapping }).partial(),
    router: router.partial(),
    ffn: ffn.partial(),
    config: z
      .record(z.string(), z.unknown())
      .describe(
        'Where Transformers is the reference: other values for keys of config.json, such as "rope_parameters.rope_theta".',
      ),
    inputs: z
      .strictObject({
        tokenType: z.int().nonnegative().describe('The type of every token.'),
        padding: z.int().nonnegative().max(4096).describe('How many pad tokens follow, which no mask hides.'),
      })
      .partial()
      .describe('Where Transformers is the reference: what the model is called with.'),
    stages: z
      .record(z.string(), stageEdit)
      .describe('By a stage\'s name, such as "ffn_output": mistakes of wiring, layout, sums and precision. CPU only.'),
    residualScale: z.number().describe('Multiplies each branch before it is added to the residual stream.'),
  })
  .partial();

/** The keys that may be given for single layers. */
export const LAYER_KEYS = Object.keys(layerSettings.shape);

const run = z.int().positive();
const floatType = z.enum(['F16', 'BF16']);

export const BLOCK_MISREADS = ['nibbles-swapped', 'nibbles-interleaved', 'scale-bf16', 'rows-unpadded'] as const;
export type BlockMisread = (typeof BLOCK_MISREADS)[number];

const unpacking = z
  .strictObject({
    zeroShift: z.int().describe('Is added to every zero point.'),
    order: z.enum(PACK_ORDERS).describe('Of the codes in a word. AWQ has "interleaved", and the others "sequential".'),
    zeroOrder: z.enum(PACK_ORDERS).describe('Of the zero points in a word.'),
    ignoreGroupIndex: z.boolean().describe('Groups the columns as they lie, whatever g_idx says.'),
    groupSize: run.describe('How many columns share a scale.'),
    scales: z.enum(['inverted', ...TRANSPOSITIONS]).describe('A mistake with the scales.'),
    offsets: z.enum(['ignored', ...TRANSPOSITIONS]).describe("A mistake with MLX's biases."),
  })
  .partial();

/** Applied in the order listed here. */
const weightTransform = z
  .strictObject({
    from: z.string().describe('A model to take this weight from.'),
    use: z.string().describe('Another weight to use in its place. A * stands for the same layer or expert.'),
    adapterShare: z.number().describe('Where the model has an adapter: multiplies what that adds. 0 leaves it out.'),
    resplit: z
      .strictObject({ with: z.string(), half: z.enum(['first', 'second']), stored: run, as: run })
      .describe(
        'This weight and another take turns in a fused tensor, `stored` rows at a time, and are split `as` many at a time.',
      ),
    misread: z.enum(BLOCK_MISREADS).describe('Decodes quantized blocks with this mistake.'),
    unpack: unpacking.describe('Reads the codes and scales of an MLX, GPTQ, AWQ or FP8 matrix in this other way.'),
    reinterpret: z.strictObject({ stored: floatType, as: floatType }).describe("Reads one type's bits as the other."),
    transpose: z
      .union([z.boolean(), z.literal('inverse')])
      .describe('Reads the [out, in] values as if they were stored [in, out]. "inverse" undoes that.'),
    reorder: z.enum(['to-adjacent', 'to-half']).describe("Moves each head's rows to the other RoPE order."),
    reverse: z.boolean().describe("Reverses each row, such as a convolution's taps."),
    fill: z.number().describe('Replaces every value.'),
    scale: z.number().describe('Multiplies every value.'),
    add: z.number().describe('Is added to every value.'),
    round: floatType.describe('Rounds every value to this type, as a converter does when it stores them.'),
    zeroRows: z.tuple([z.int().nonnegative(), z.int().positive()]).describe('Zeroes rows [first, end).'),
    set: z
      .array(z.strictObject({ row: z.int().nonnegative(), column: z.int().nonnegative(), value: z.number() }))
      .describe('Overwrites single values.'),
    drop: z.boolean().describe('Leaves the weight out; for biases.'),
  })
  .partial();

const networkSettings = z
  .strictObject({
    ...layerSettings.shape,
    layers: z.record(z.string().regex(/^\d+$/), layerSettings).describe('Settings for single layers, by index.'),
    embeddingScale: z.number().describe("Multiplies each token's embedding."),
    learnedPositions: positions.partial().describe('Which row of the position table each token gets.'),
    finalNorm: norm.partial(),
    tiedHead: z.boolean().describe('Whether the output head is the embedding table.'),
    pooling: z.enum(POOL_MODES).describe("How an embedding model makes one vector of its tokens'."),
    logitScale: z.number().describe('Multiplies the logits, before any cap.'),
    logitSoftcap: z.union([positive, none]).describe('Logits become cap * tanh(logit / cap).'),
    logitFill: z
      .strictObject({ from: z.int().nonnegative(), value: z.number() })
      .describe('Gives every logit from this token ID on the same value.'),
    weights: z.record(z.string(), weightTransform).describe('By name, such as "layers.*.o_proj.weight".'),
  })
  .partial();

const tokenizer = z.strictObject({
  bos: z.enum(['none', 'once', 'twice']).describe('How many BOS tokens start the prompt.'),
  bosId: z.int().nonnegative().describe("The BOS token, where it is not the tokenizer's own."),
  appendEos: z.boolean().describe('Ends the prompt with EOS.'),
  splitSpecialTokens: z.boolean().describe('Cuts markers such as <|im_start|> up like ordinary text.'),
  leadingSpace: z.enum(['add', 'strip']).describe('Changes the start of the text before it is tokenized.'),
  rewrite: z
    .array(z.strictObject({ from: z.array(z.int()).min(1), to: z.array(z.int()) }))
    .describe('Replaces runs of token IDs, as other splitting or merge rules would.'),
  chatTemplate: z.string().describe("Jinja source to use in place of the model's template."),
  from: z.string().describe('A model to take the tokenizer and chat template from.'),
});

const floatPrecision = z.enum(['f32', 'f16']);

/** The `model` key of a runtime config. Later entries win: all layers, single layers, then one phase. */
export const modelPatchSchema = z
  .strictObject({
    ...networkSettings.shape,
    prefill: networkSettings.describe('Settings for the prompt only.'),
    decode: networkSettings.describe('Settings for decode steps only.'),
    precision: z
      .strictObject({ activations: floatPrecision, kvCache: floatPrecision })
      .partial()
      .describe('"f16" rounds every value to F16, which overflows past 65,504.'),
    tokenizer: tokenizer.partial(),
    eosTokenIds: z.array(z.int().nonnegative()).describe('Tokens that end generation.'),
  })
  .partial();

export type ModelPatch = z.infer<typeof modelPatchSchema>;
export type NetworkPatch = z.infer<typeof networkSettings>;
export type LayerPatch = z.infer<typeof layerSettings>;
export type NormPatch = Partial<z.infer<typeof norm>>;
export type WeightTransform = z.infer<typeof weightTransform>;
export type TokenizerPatch = Partial<z.infer<typeof tokenizer>>;
