// PEFT's adapter_config.json.
import { z } from 'zod';
import { FaultlineError } from '../../errors.ts';
import type { LoraSettings } from '../../formats/artifact.ts';
import type { Folder } from '../../formats/byte-source.ts';
import { readOptionalJson } from '../../formats/read-json.ts';
import { withinTime } from '../../time-limit.ts';
import { MERGE_IT } from '../adapter.ts';

export const ADAPTER_CONFIG = 'adapter_config.json';

const schema = z.object({
  peft_type: z.string(),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
  r: z.int().positive().default(8),
  lora_alpha: z.number().default(8),
  use_rslora: z.boolean().nullish(),
  rank_pattern: z.record(z.string(), z.int().positive()).nullish(),
  alpha_pattern: z.record(z.string(), z.number()).nullish(),
  target_modules: z.union([z.string(), z.array(z.string())]).nullish(),
  fan_in_fan_out: z.boolean().nullish(),
  ensure_weight_tying: z.boolean().nullish(),
});

export type AdapterConfig = z.infer<typeof schema>;

/** They bear on training alone, or choose which tensors are saved, which the file itself shows. */
const WITHOUT_EFFECT = [
  ...['auto_mapping', 'inference_mode', 'peft_version', 'task_type', 'runtime_config', 'lora_dropout', 'eva_config'],
  ...['megatron_core', 'qalora_group_size', 'bias', 'modules_to_save', 'exclude_modules'],
  ...['layers_to_transform', 'layers_pattern'],
];
/** The others, such as PiSSA, also change the base's weights, or how the adapter is applied. */
const PLAIN_BEGINNINGS: unknown[] = [true, 'gaussian', 'eva', 'orthogonal'];
const PATTERN_TIME_MS = 1000;

export async function readAdapterConfig(folder: Folder): Promise<AdapterConfig> {
  const json = await readOptionalJson(folder, ADAPTER_CONFIG);
  if (!json) throw badAdapter(folder.name, `it has no ${ADAPTER_CONFIG}`, 'Give the folder that PEFT saved');
  if (json.peft_type !== 'LORA') {
    throw unsupportedAdapter(folder.name, `its peft_type is ${JSON.stringify(json.peft_type ?? null)}, not "LORA"`);
  }
  for (const [key, value] of Object.entries(json)) {
    const isOff = !value || (typeof value === 'object' && Object.keys(value).length === 0);
    const isPlain = key === 'init_lora_weights' && PLAIN_BEGINNINGS.includes(value);
    if (isOff || isPlain || Object.hasOwn(schema.shape, key) || WITHOUT_EFFECT.includes(key)) continue;
    throw unsupportedAdapter(folder.name, `it sets ${key} to ${JSON.stringify(value).slice(0, 80)}`);
  }
  const { data, error } = schema.safeParse(json);
  if (data) return data;
  const [{ path, message }] = error.issues;
  throw badAdapter(folder.name, `${path.join('.')} is wrong (${message})`, `Fix ${ADAPTER_CONFIG}`);
}

/** `module` is its path in the running model: `model.layers.0.self_attn.q_proj`. */
export function loraSettingsOf(adapter: string, config: AdapterConfig, module: string): LoraSettings {
  const rank = byPattern(adapter, config.rank_pattern, module) ?? config.r;
  const alpha = byPattern(adapter, config.alpha_pattern, module) ?? config.lora_alpha;
  return { rank, alpha, scale: alpha / (config.use_rslora ? Math.sqrt(rank) : rank) };
}

/** The value of the first regular expression that matches the module's last parts. */
function byPattern(adapter: string, patterns: AdapterConfig['rank_pattern'], module: string): number | undefined {
  const entries = Object.entries(patterns ?? {});
  if (entries.length === 0) return undefined;
  const error = (): FaultlineError =>
    badAdapter(adapter, 'a key of rank_pattern or alpha_pattern cannot be matched', 'Write the names out');
  const find = (): number | undefined => entries.find(([key]) => new RegExp(`^(.*\\.)?(${key})$`).test(module))?.[1];
  try {
    return withinTime(find, { milliseconds: PATTERN_TIME_MS, error });
  } catch (thrown) {
    throw thrown instanceof SyntaxError ? error() : thrown;
  }
}

export function unsupportedAdapter(name: string, reason: string): FaultlineError {
  return new FaultlineError('unapplied-adapter', `Faultline cannot apply the adapter ${name}: ${reason}. ${MERGE_IT}.`);
}

export function badAdapter(name: string, reason: string, remedy: string): FaultlineError {
  return new FaultlineError('bad-adapter', `The adapter ${name} cannot be used: ${reason}. ${remedy}.`);
}
