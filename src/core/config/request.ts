import { z } from 'zod';
import { FaultlineError } from '../errors.ts';
import type { JsonObject } from '../formats/json.ts';
import { runtimePatchJsonSchema } from './patch-schema.ts';
import { DEFAULT_PROFILE, parseIntent, type Intent } from './profile.ts';
import { toJsonSchema, validate } from './validate.ts';

/** Marks the places that hold a runtime patch. The resolver checks those, and an editor is given their schema. */
const PATCH_FORMAT = 'runtime-patch';
const patch = (description: string): z.ZodOptional<z.ZodUnknown> =>
  z.unknown().meta({ description, format: PATCH_FORMAT }).optional();

const runtimeInputs = {
  runtimeProfile: z.string().min(1).optional().describe('A profile\'s ID, or its file. Default "profiles/default".'),
  runtimeConfig: patch('A runtime patch, applied after the profile.'),
};

const request = z.strictObject({
  modelId: z.string().min(1).optional().describe('A folder, a file, a library ID, "hf:OWNER/NAME" or "demo".'),
  modelUrl: z.string().min(1).optional().describe('Where the model is: a file: or http(s): URL. Wins over modelId.'),
  workload: z
    .enum(['inference', 'kernels', 'parity'])
    .default('inference')
    .describe('"inference" runs the model, "kernels" tests each kernel, "parity" compares Node with the browser.'),
  intent: z.string().optional().describe("Where given, it must be the command's own: debug, verify or bench."),
  cacheMode: z
    .enum(['cold', 'warm'])
    .default('warm')
    .describe('"cold" wipes the browser\'s OPFS copy of the model first; "warm" reuses it.'),
  inferenceInput: z
    .strictObject({
      prompt: z.string().optional().describe('The exact text to run. Wins over inference.prompt.'),
      maxTokens: z.int().positive().optional().describe('Wins over inference.generation.maxTokens.'),
    })
    .optional()
    .describe('What to run.'),
  ...runtimeInputs,
});

const browser = z.strictObject({
  channel: z
    .enum(['chrome', 'chromium', 'msedge'])
    .optional()
    .describe('Which browser to prefer. "chrome" also accepts Chromium; the result says which ran.'),
  executablePath: z.string().min(1).optional().describe("The browser's program, where it is somewhere unusual."),
  console: z.boolean().optional().describe("Whether to print the page's console on stderr, and keep it in the result."),
  browserArgs: z.array(z.string()).optional().describe('More command-line switches for the browser.'),
  headless: z.boolean().optional().describe('False shows the window. Default true.'),
  opfsCache: z.boolean().optional().describe('False reads the model from the host and leaves OPFS alone.'),
  timeoutMs: z
    .int()
    .positive()
    .max(2 ** 31 - 1)
    .optional()
    .describe('Ends a run that takes longer. Default: none.'),
  runtimeConfig: patch('A runtime patch for the browser alone, applied last.'),
});

const run = z.strictObject({
  surface: z
    .enum(['auto', 'node', 'browser'])
    .default('auto')
    .describe('"node" is Dawn and "browser" is Chromium. "auto" takes the browser only where Node has no adapter.'),
  node: z
    .strictObject({ runtimeConfig: patch('A runtime patch for Node alone, applied last.') })
    .optional()
    .describe('For the node surface.'),
  browser: browser.optional().describe('For the browser surface.'),
  bench: z
    .strictObject({
      baseline: z.string().min(1).optional().describe("A saved baseline's name, or a report's file, to compare with."),
      saveBaseline: z.string().min(1).optional().describe('Saves this run as a baseline of that name.'),
    })
    .optional()
    .describe('For "bench".'),
});

/** What `--config` holds for debug, verify and bench. */
const harnessConfigSchema = z.strictObject({
  request: request.prefault({}).describe('What to run.'),
  run: run.prefault({}).describe('Where to run it.'),
  ...runtimeInputs,
});

export type HarnessRequest = z.infer<typeof request> & { runtimeProfile: string; intent: Intent };
export type HarnessRunOptions = z.infer<typeof run>;
export type BrowserOptions = z.infer<typeof browser>;
export type Workload = HarnessRequest['workload'];
export type CacheMode = HarnessRequest['cacheMode'];
export type SurfaceName = 'node' | 'browser';

/** One command as the user wrote it. Plain JSON. */
export interface HarnessInput {
  command: Intent;
  config: unknown;
  /** What `--runtime-config` holds. */
  runtimeConfig?: unknown;
}

/** The config with its defaults filled in, and the runtime inputs moved into `request`. */
export function parseHarnessConfig({ command, config }: HarnessInput): {
  request: HarnessRequest;
  run: HarnessRunOptions;
} {
  const parsed = validate(harnessConfigSchema, config, { name: 'the config' });
  for (const key of ['runtimeProfile', 'runtimeConfig'] as const) {
    if (parsed[key] === undefined || parsed.request[key] === undefined) continue;
    throw new FaultlineError('invalid-config', `The config has both ${key} and request.${key}. Keep one.`, { key });
  }
  const { modelId, modelUrl, workload, intent = command } = parsed.request;
  if (parseIntent(intent, 'the request') !== command) {
    const message = `The request's intent is "${intent}", but the command is ${command}. Remove request.intent, or run that command.`;
    throw new FaultlineError('intent-mismatch', message, { intent });
  }
  if (command === 'bench' && workload !== 'inference') {
    const message = `"bench" measures the inference workload alone. Run "verify" for the ${workload} workload.`;
    throw new FaultlineError('intent-mismatch', message, { workload });
  }
  if (command !== 'bench' && parsed.run.bench) {
    throw new FaultlineError('intent-mismatch', `Baselines belong to "bench". Remove run.bench, or run that command.`);
  }
  if (workload !== 'kernels' && modelId === undefined && modelUrl === undefined) {
    const message = 'The request names no model. Set request.modelId, such as "demo", or request.modelUrl.';
    throw new FaultlineError('invalid-config', message, { key: 'request.modelId' });
  }
  const runtimeProfile = parsed.request.runtimeProfile ?? parsed.runtimeProfile ?? DEFAULT_PROFILE;
  const runtimeConfig = parsed.request.runtimeConfig ?? parsed.runtimeConfig;
  return { request: { ...parsed.request, intent: command, runtimeProfile, runtimeConfig }, run: parsed.run };
}

/** For an editor: the JSON Schema of `--config`, with that of a runtime patch wherever one may stand. */
export function harnessConfigJsonSchema(): JsonObject {
  const patchSchema = runtimePatchJsonSchema();
  return JSON.parse(JSON.stringify(toJsonSchema(harnessConfigSchema)), (_key, value) =>
    value?.format === PATCH_FORMAT ? { ...patchSchema, description: value.description } : value,
  );
}
