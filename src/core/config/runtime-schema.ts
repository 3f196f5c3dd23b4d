import { z } from 'zod';
import { modelPatchSchema } from '../model/patch/schema.ts';
import { GREEDY } from '../runtime/sampling.ts';
import { LAYER_STEPS } from '../trace/boundaries.ts';
import { kernelsConfigSchema } from './kernels.ts';

const TRACE_CATEGORIES = ['embed', 'attn', 'ffn', 'kv', 'logits', 'sample', 'kernels', 'loader', 'all'] as const;
export type TraceCategory = (typeof TRACE_CATEGORIES)[number];

/** Doppler's names for the steps that it probes. */
export const STAGE_ALIASES = {
  embed_out: 'embeddings',
  post_input_norm: 'input_norm',
  v_proj: 'v',
  q_norm: 'q_pre_rope',
  k_norm: 'k_pre_rope',
  q_rope: 'q_post_rope',
  k_rope: 'k_post_rope',
  attn_core_out: 'attention_core',
  attn_out: 'attention_output',
  post_attn: 'attention_residual',
  ffn_in: 'ffn_input',
  ffn_act: 'ffn_activation',
  ffn_out: 'ffn_output',
  layer_out: 'layer_output',
  logits_final: 'logits',
} as const;

const PROBE_STAGES = [
  'embeddings',
  ...LAYER_STEPS,
  'final_norm',
  'logits',
  'pre_final_norm',
  ...Object.keys(STAGE_ALIASES),
];

const index = z.int().nonnegative();

const trace = z.strictObject({
  enabled: z.boolean().describe('Whether to record the categories below.'),
  categories: z.array(z.enum(TRACE_CATEGORIES)).describe('What to record.'),
  layers: z.array(index).optional().describe('Which layers to record. Absent: all.'),
  maxDecodeSteps: index.optional().describe('How many decode steps to record after the prompt. Absent: all.'),
});

const probe = z.strictObject({
  id: z.string().optional().describe('Labels the readings. Default: the stage.'),
  stage: z.enum(PROBE_STAGES).describe("The step to read, by its name in a trace or by Doppler's."),
  layers: z.array(index).nullish().describe('Which layers to read. Absent: all.'),
  tokens: z.array(z.int()).nullish().describe('Token indexes; -1 is the last token of the prompt. Default [0].'),
  dims: z.array(index).nullish().describe('Which values of each row to list. Default: the first eight.'),
  stats: z.boolean().optional().describe("Whether to give each row's minimum, maximum, mean and RMS. Default true."),
});

const benchmark = z.strictObject({
  run: z.strictObject({
    warmupRuns: index.max(1000).describe('Untimed runs, in which shaders compile and caches fill.'),
    timedRuns: z.int().positive().max(1000).describe('The runs that the median and spread are taken over.'),
    maxNewTokens: z.int().positive().optional().describe('Replaces inference.generation.maxTokens in a benchmark.'),
  }),
  tolerance: z.number().nonnegative().describe('How much slower than the baseline still passes: 0.1 is 10%.'),
});

const sampling = z.strictObject({
  temperature: z.number().nonnegative().describe('Divides the logits. 0 is always greedy.'),
  topK: index.describe('Samples among this many of the likeliest tokens. 0 keeps all.'),
  topP: z.number().positive().max(1).describe('Samples among the likeliest tokens that hold this share.'),
  repetitionPenalty: z.number().positive().describe('Lowers the logit of each token already seen. 1 is off.'),
  greedyThreshold: z.number().nonnegative().describe('Temperatures below this are greedy.'),
  seed: z.int().describe('The same seed gives the same tokens.'),
});

const decodeLoop = z.strictObject({
  batchSize: z.int().positive().max(256).describe('Successive tokens in one GPU submission. 1 turns batching off.'),
  stopCheckMode: z
    .enum(['batch', 'per-token'])
    .describe('"batch": the CPU finds the stop token after a readback. "per-token": the GPU flags it at once.'),
  readbackInterval: z.int().positive().max(256).describe('Batches between readbacks to the CPU.'),
});

const inference = z.strictObject({
  prompt: z.string().optional().describe('The exact text to run. Absent: a built-in prompt.'),
  chat: z.boolean().describe("Whether to send the prompt as a user's message, through the chat template."),
  generation: z.strictObject({ maxTokens: z.int().positive().describe('The most tokens to generate.') }),
  sampling: sampling.describe('How each token is chosen from the logits.'),
  session: z.strictObject({ decodeLoop: decodeLoop.describe('How decode steps are sent to the GPU and read back.') }),
});

export const runtimeConfigSchema = z.strictObject({
  shared: z.strictObject({
    debug: z.strictObject({
      trace: trace.describe('Statistics of whole steps, and events of the run.'),
      probes: z.array(probe).describe('Single values to read from the run.'),
    }),
    benchmark: benchmark.describe('How "bench" measures.'),
  }),
  inference: inference.describe('What to run, and how to generate.'),
  model: modelPatchSchema.describe("Overrides of the model's settings, and transforms of its weights."),
  kernels: kernelsConfigSchema.describe('A variant or replacement WGSL for each GPU operation.'),
});

export type RuntimeConfig = z.infer<typeof runtimeConfigSchema>;
export type TraceConfig = z.infer<typeof trace>;
export type ProbeConfig = z.infer<typeof probe>;
export type DecodeLoopConfig = z.infer<typeof decodeLoop>;

export const DEFAULT_RUNTIME_CONFIG: RuntimeConfig = {
  shared: {
    debug: { trace: { enabled: false, categories: ['all'] }, probes: [] },
    benchmark: { run: { warmupRuns: 1, timedRuns: 5 }, tolerance: 0.1 },
  },
  inference: {
    chat: false,
    generation: { maxTokens: 16 },
    sampling: GREEDY,
    session: { decodeLoop: { batchSize: 1, stopCheckMode: 'batch', readbackInterval: 1 } },
  },
  model: {},
  kernels: {},
};

/** Keys that are often put in the wrong place, with where they belong. */
export const MOVED_KEYS = {
  'inference.batching': 'inference.session.decodeLoop',
  'inference.batching.maxTokens': 'inference.generation.maxTokens',
  'inference.sampling.maxTokens': 'inference.generation.maxTokens',
  'inference.chatTemplate': 'inference.chat',
};
