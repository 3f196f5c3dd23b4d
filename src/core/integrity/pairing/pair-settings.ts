// The settings that a GGUF of any architecture takes from config.json as they are.
import type { GgufArtifact } from '../../formats/artifact.ts';
import { openQuestion, type Finding } from '../../formats/finding.ts';
import { fieldsOf } from '../../formats/json.ts';
import { formatSetting } from '../../wording.ts';

const EPSILONS = ['rms_norm_eps', 'layer_norm_eps', 'layer_norm_epsilon', 'norm_eps', 'norm_epsilon'];
/** By GGUF key, less the architecture: what configs call it. */
const CONFIG_KEYS: Record<string, string[]> = {
  'attention.head_count': ['num_attention_heads', 'n_head'],
  'attention.layer_norm_rms_epsilon': EPSILONS,
  'attention.layer_norm_epsilon': EPSILONS,
  'attention.sliding_window': ['sliding_window'],
  'attention.scale': ['attention_multiplier'],
  'attention.clamp_kqv': ['clip_qkv'],
  'rope.freq_base': ['rope_theta', 'rotary_emb_base'],
  'rope.scaling.factor': ['factor'],
  attn_logit_softcapping: ['attn_logit_softcapping'],
  final_logit_softcapping: ['final_logit_softcapping'],
  logit_scale: ['logit_scale', 'logits_scaling'],
  embedding_scale: ['embedding_multiplier'],
  residual_scale: ['residual_multiplier'],
  use_parallel_residual: ['use_parallel_residual'],
  expert_used_count: ['num_experts_per_tok'],
  expert_weights_scale: ['routed_scaling_factor'],
  expert_weights_norm: ['norm_topk_prob'],
};
/** llama.cpp's RoPE base where a file has none. */
const DEFAULT_ROPE_BASE = 10_000;
/** GGUF stores settings as F32. */
const RELATIVE_TOLERANCE = 1e-5;

interface SettingsPairing {
  /** By the last part of a config's key: the GGUF's value, where that is another. */
  changed: Map<string, number | boolean>;
  /** The GGUF's keys that were compared. */
  compared: string[];
  findings: Finding[];
}

export function pairSettings({ metadata }: GgufArtifact, config: Record<string, unknown>): SettingsPairing {
  const text = { ...config, ...fieldsOf(config.text_config) };
  const stated = { ...text, ...fieldsOf(text.rope_scaling), ...fieldsOf(text.rope_parameters) };
  const pairing: SettingsPairing = { changed: new Map(), compared: [], findings: [] };
  for (const [key, names] of Object.entries(CONFIG_KEYS)) {
    const setting = `${String(metadata.get('general.architecture'))}.${key}`;
    const found = metadata.get(setting);
    const own = names.filter((name) => ['number', 'boolean'].includes(typeof stated[name]));
    if (own.length === 0) continue;
    if (key === 'rope.freq_base' && found === undefined && stated[own[0]] !== DEFAULT_ROPE_BASE) {
      const message =
        `The file has no ${setting}, so llama.cpp may take ${DEFAULT_ROPE_BASE} for the source's ${own[0]} of ${String(stated[own[0]])}. ` +
        'Diagnose a run of llama.cpp to see.';
      pairing.findings.push(openQuestion('not-compared', message));
    }
    // Zero stands for a part that the model does not have.
    if ((typeof found !== 'number' && typeof found !== 'boolean') || found === 0) continue;
    pairing.compared.push(key);
    const isSame = (name: string): boolean =>
      Math.abs(Number(found) - Number(stated[name])) <= RELATIVE_TOLERANCE * Math.abs(Number(found));
    if (own.some(isSame)) continue;
    pairing.changed.set(own[0], found);
    const spelled = typeof found === 'number' ? formatSetting(found) : String(found);
    const message =
      `${setting} is ${spelled}, but ${own[0]} is ${String(stated[own[0]])} in the source. ` +
      "Set it to the source's value, or convert again.";
    pairing.findings.push({ code: 'setting-mismatch', severity: 'error', message, setting });
  }
  return pairing;
}
