import { z } from 'zod';

/**
 * Each GPU operation with its variants. `thread` is the plainest: one thread for each output. `blocked` gives a thread
 * several outputs, which suits software adapters. `workgroup` and `tiled` share work in a workgroup, which suits GPUs.
 */
export const KERNEL_VARIANTS = {
  embed: ['thread'],
  norm: ['thread', 'workgroup'],
  matmul: ['thread', 'blocked', 'tiled'],
  matvec: ['thread', 'blocked', 'workgroup'],
  rope: ['thread'],
  kv_store: ['thread'],
  attention: ['thread', 'workgroup'],
  activation: ['thread'],
  residual: ['thread'],
  softcap: ['thread'],
  scale: ['thread'],
  select: ['thread'],
  router: ['thread'],
  experts: ['thread'],
  convolution: ['thread'],
  delta_rule: ['thread'],
  sample: ['thread', 'workgroup'],
} as const;

export type KernelName = keyof typeof KERNEL_VARIANTS;
export type Variant = (typeof KERNEL_VARIANTS)[KernelName][number];
export const OPERATIONS = Object.keys(KERNEL_VARIANTS) as KernelName[];

/** Operations that run outside the layers. */
export const LAYERLESS_OPERATIONS: readonly KernelName[] = ['embed', 'softcap', 'sample'];

export const OPERATION_SUMMARIES: Record<KernelName, string> = {
  embed: 'Looks up rows of the token and position tables.',
  norm: 'RMSNorm and LayerNorm, over a token or over one head.',
  matmul: 'A weight matrix times several tokens: prefill.',
  matvec: "A weight matrix times one token: decode, and the last token's logits.",
  rope: 'Rotates queries and keys by their position.',
  kv_store: 'Appends keys or values to the KV cache.',
  attention: 'Scores, mask, softmax and the weighted sum of values.',
  activation: 'An activation, and the values that it gates.',
  residual: 'Adds a branch to the residual stream.',
  softcap: 'The soft cap on logits.',
  scale: 'Multiplies by a constant, and by any weight.',
  select: 'Puts runs of columns side by side.',
  router: 'Scores, chooses and weighs the experts.',
  experts: "Adds an expert's results to the tokens that chose it.",
  convolution: 'A causal convolution over the last few tokens.',
  delta_rule: 'Linear attention by the gated delta rule.',
  sample: 'Greedy sampling on the GPU, with repetition penalty and stop flags.',
};

const MAX_KERNEL_SOURCE_LENGTH = 1 << 20;
const MIN_BINDING_BYTES = 1 << 14;

function choiceSchema(operation: KernelName): z.ZodOptional<z.ZodType<KernelChoice>> {
  const variants: readonly Variant[] = KERNEL_VARIANTS[operation];
  return z
    .strictObject({
      variant: z
        .enum(['auto', ...variants])
        .describe(
          '"auto" follows the rule for this adapter. A replacement is dispatched as this variant, or as "thread".',
        ),
      file: z.string().min(1).describe('A WGSL file to run in place of the built-in kernel.'),
      source: z.string().max(MAX_KERNEL_SOURCE_LENGTH).describe('WGSL text to run in place of the built-in kernel.'),
      layers: z.array(z.int().nonnegative()).describe('Limits this entry to these layers. Default: everywhere.'),
    })
    .partial()
    .describe(OPERATION_SUMMARIES[operation])
    .optional();
}

interface KernelChoice {
  variant?: Variant | 'auto';
  /** The engine reads no files: `readKernelFiles` turns this into `source`. */
  file?: string;
  source?: string;
  layers?: number[];
}

const choiceSchemas = Object.fromEntries(OPERATIONS.map((operation) => [operation, choiceSchema(operation)]));

/** The `kernels` key of a runtime config. */
export const kernelsConfigSchema = z.strictObject({
  ...(choiceSchemas as Record<KernelName, ReturnType<typeof choiceSchema>>),
  maxBindingBytes: z
    .int()
    .min(MIN_BINDING_BYTES)
    .describe("Lowers the device's limit on one storage binding. Larger tensors are split.")
    .optional(),
  maxExpertBytes: z
    .int()
    .positive()
    .describe('How much GPU memory keeps the experts that were last used. Default: 2 GiB.')
    .optional(),
});

export type KernelsConfig = z.infer<typeof kernelsConfigSchema>;

/** The same config, with the text of each `file` as its `source`. */
export async function readKernelFiles(
  config: KernelsConfig,
  readText: (file: string) => Promise<string>,
): Promise<KernelsConfig> {
  const loaded = { ...config };
  for (const operation of OPERATIONS) {
    const choice = config[operation];
    if (choice?.file !== undefined) loaded[operation] = { ...choice, source: await readText(choice.file) };
  }
  return loaded;
}
