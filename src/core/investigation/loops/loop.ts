import { z } from 'zod';

export const LOOP_LIMITS = {
  runs: 10_000,
  parallel: 64,
  defaultTimeoutSeconds: 600,
  /** Characters kept of one attempt's output: half from its start and half from its end. */
  output: 256 * 1024,
  /** Bytes of a snapshot, capture, sample or file to minimise. */
  inputFile: 16 * 1024 * 1024,
} as const;

/** In a command, the path of a file that holds the loop's input. */
export const INPUT_PLACEHOLDER = '{input}';
/** In a command or a variable, an empty folder made for one attempt. */
export const SCRATCH_PLACEHOLDER = '{scratch}';

function isRegularExpression(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const pattern = z.string().min(1).refine(isRegularExpression, 'is not a valid regular expression');
const variables = z.record(z.string().regex(/^[^=\0]+$/), z.string());

/** A string goes to the system's shell. A list is a program and its arguments, taken literally. */
const commandSchema = z.union([z.string().trim().min(1), z.array(z.string()).min(1)]);
export type CommandLine = z.infer<typeof commandSchema>;

const common = {
  /** Where it runs. */
  folder: z.string().min(1),
  env: variables.optional(),
  /** What the bug looks like in the output. Output that matches is red, whatever the exit code. */
  symptom: pattern.optional(),
  /** The test that fails with it. Many tests can give one message, so the output must match this too. */
  failingTest: pattern.optional(),
  /** The symptom only tells failures apart. Set where it was guessed, since passing output might match a guess. */
  symptomNeedsFailure: z.boolean().optional(),
  timeoutSeconds: z.number().positive().max(86_400).optional(),
  /** A cut-down input. Its file goes where the command says {input}, or over `replaces` in a copy of the checkout. */
  input: z.strictObject({ name: z.string(), text: z.string(), replaces: z.string().optional() }).optional(),
};

export const FUZZ_GENERATORS = ['text', 'integers', 'json', 'mutate'] as const;

export const loopSchema = z.discriminatedUnion('kind', [
  z.strictObject({ ...common, kind: z.literal('command'), command: commandSchema }),
  z.strictObject({
    ...common,
    kind: z.literal('http'),
    url: z.string().regex(/^(https?:\/\/|\$\{env:)/i, 'must start with http:// or https://'),
    method: z
      .string()
      .regex(/^[A-Z]+$/)
      .optional(),
    headers: z.record(z.string(), z.string()).optional(),
    body: z.string().optional(),
    /** Default: any below 400. */
    expectStatus: z.int().min(100).max(599).optional(),
    expectBody: pattern.optional(),
  }),
  z.strictObject({ ...common, kind: z.literal('snapshot'), command: commandSchema, snapshot: z.string().min(1) }),
  z
    .strictObject({
      ...common,
      kind: z.literal('differential'),
      command: commandSchema,
      other: commandSchema.optional(),
      /** Two files, each put in turn where the command says {input}. */
      configs: z.tuple([z.string(), z.string()]).optional(),
    })
    .refine((loop) => Boolean(loop.other) !== Boolean(loop.configs), 'needs either a second command or two configs'),
  /** Without a command, the capture is a HAR file, whose requests go to `baseUrl`. */
  z
    .strictObject({
      ...common,
      kind: z.literal('replay'),
      capture: z.string().min(1),
      command: commandSchema.optional(),
      baseUrl: z.url({ protocol: /^https?$/ }).optional(),
    })
    .refine((loop) => Boolean(loop.command) !== Boolean(loop.baseUrl), 'needs either a command or a base URL'),
  z.strictObject({
    ...common,
    kind: z.literal('fuzz'),
    command: commandSchema,
    generator: z.enum(FUZZ_GENERATORS),
    seed: z.int().nonnegative(),
    tries: z.int().positive().max(LOOP_LIMITS.runs),
    /** The file that `mutate` changes. */
    sample: z.string().optional(),
  }),
  /** `command` is what follows `faultline`. */
  z.strictObject({ ...common, kind: z.literal('faultline'), command: z.array(z.string()).min(1) }),
  z
    .strictObject({
      ...common,
      kind: z.literal('timing'),
      command: commandSchema,
      baselineMs: z.number().positive().optional(),
      baselineCommand: commandSchema.optional(),
      /** How much slower than the baseline is still green: 0.2 is 20%. */
      tolerance: z.number().nonnegative(),
    })
    .refine(
      (loop) => Boolean(loop.baselineMs) !== Boolean(loop.baselineCommand),
      'needs one baseline: a time or a command',
    ),
  z.strictObject({
    ...common,
    kind: z.literal('manual'),
    /** Each is answered yes or no. Any answer other than `expected` is red. */
    questions: z.array(z.strictObject({ text: z.string().min(1), expected: z.boolean() })).min(1),
  }),
]);

export type Loop = z.infer<typeof loopSchema>;
export type LoopKind = Loop['kind'];
export type LoopOf<Kind extends LoopKind> = Extract<Loop, { kind: Kind }>;

/** One change to a loop: a probe, a pin, or a fix that is not in the source. */
export const variationSchema = z
  .strictObject({
    env: variables,
    /** Added to the end of the command. */
    args: z.array(z.string()),
    /** Swaps one of the command's arguments, such as a model's path. */
    replace: z.strictObject({ from: z.string().min(1), to: z.string() }),
    /** Merged into the command's `--runtime-config`. */
    patch: z.record(z.string(), z.unknown()),
  })
  .partial();
export type Variation = z.infer<typeof variationSchema>;

export const repetitionSchema = z
  .strictObject({
    runs: z.int().positive().max(LOOP_LIMITS.runs),
    parallel: z.int().positive().max(LOOP_LIMITS.parallel),
    /** Keeps every core busy meanwhile, which makes races common. */
    load: z.boolean(),
  })
  .partial();
export type Repetition = z.infer<typeof repetitionSchema>;

export function commandOf(loop: Loop): CommandLine | undefined {
  return 'command' in loop ? loop.command : undefined;
}

/** The output shows the bug where it matches all of these. Empty where nothing says what the bug looks like. */
export function symptomPatterns({ symptom, failingTest }: Loop): string[] {
  return symptom ? [symptom, ...(failingTest ? [failingTest] : [])] : [];
}
