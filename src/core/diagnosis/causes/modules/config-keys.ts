// Any key of config.json: at its default, flipped, or at a fitted value.
import { sameJson } from '../../../formats/json.ts';
import type { ConfigKey } from '../../../model/modules/runner.ts';
import { formatSetting } from '../../../wording.ts';
import type { CauseText, TensorHypothesis, Site, TensorCause } from '../../search/hypothesis.ts';
import { activation } from '../activation.ts';
import { attentionScale } from '../attention-scale.ts';
import { causalMask } from '../causal-mask.ts';
import { embeddingScale } from '../embedding-scale.ts';
import { normEpsilon } from '../norm-epsilon.ts';
import { ropePartial } from '../rope-partial.ts';
import { ropeScaling } from '../rope-scaling.ts';
import { ropeTheta } from '../rope-theta.ts';
import { suspectsOf } from '../sites.ts';
import { slidingWindow } from '../sliding-window.ts';
import { softcap } from '../softcap.ts';

const anyKey: CauseText = {
  id: 'config-value',
  inRuntime: 'The code that reads this key of config.json, or a constant in its place.',
  inFiles: 'The converter, which may drop the key or write another value for it.',
  fix: "Take the key's value from the source's config.json.",
};

const ACTIVATION_KEY = /(^|_)act(ivation)?(_|$)/;
const ACTIVATIONS = ['silu', 'gelu', 'gelu_pytorch_tanh', 'quick_gelu', 'relu', 'relu2'];

/** A key whose kind has a cause of its own goes under that name. The first that matches counts. */
const KINDS: [CauseText, RegExp][] = [
  [ropeTheta, /theta$|rotary_emb_base/],
  [ropePartial, /partial_rotary|rotary_(pct|dim)/],
  [ropeScaling, /^rope_(parameters|scaling)\./],
  [normEpsilon, /eps(ilon)?$/],
  [slidingWindow, /window/],
  [softcap, /softcap|soft_cap/],
  [attentionScale, /^(query_pre_attn_scalar|attention_multiplier|scale_attn)/],
  [embeddingScale, /^(embedding_multiplier|scale_embedding)$/],
  [causalMask, /^is_(decoder|causal)$/],
  [activation, ACTIVATION_KEY],
  [anyKey, /./],
];

export const CONFIG_CAUSES: TensorCause[] = KINDS.map(([text]) => ({
  ...text,
  propose(site) {
    const keys = suspectsOf(site, 'module')[0]?.settings.runner.configKeys() ?? [];
    const own = keys.filter(({ key }) => KINDS.find(([, pattern]) => pattern.test(key))?.[0] === text);
    return own.flatMap((key) => [
      ...otherValues(key, keys).map((value) => settingTo(key, () => value)),
      ...fitted(key, site),
    ]);
  },
}));

function otherValues({ key, value, fallback }: ConfigKey, keys: readonly ConfigKey[]): unknown[] {
  // A kind of layer may be given another kind's value.
  const siblings = keys.filter((other) => other.key.split('.').at(-1) === key.split('.').at(-1));
  const others = [fallback, ...siblings.map((sibling) => sibling.value)];
  if (typeof value === 'boolean') others.push(!value);
  if (typeof value === 'string' && ACTIVATION_KEY.test(key)) others.push(...ACTIVATIONS);
  if (key.endsWith('rope_type')) others.push('default');
  if (typeof value === 'number') others.push(...(/window|cap|clip/.test(key) ? [null] : [1]));
  // A pattern of layers that is lost leaves them all of one kind.
  if (Array.isArray(value) && new Set(value).size === 2) {
    others.push(...[...new Set(value)].map((kind) => value.map(() => kind)));
  }
  const fits = (other: unknown): boolean =>
    !Array.isArray(other) || (Array.isArray(value) && other.length === value.length);
  const distinct = new Map(others.map((other) => [JSON.stringify(other), other]));
  return [...distinct.values()].filter((other) => fits(other) && !sameJson(other, value));
}

/** Keys that count things, which JSON cannot tell from the others. */
const COUNTS =
  /window|(^|_)(num|n|top_?k|k|first|every|interval|period|step|offset|dim|group|size|positions?|embeddings)(_|$)/;

function fitted(entry: ConfigKey, { sequence, firstWrongToken }: Site): TensorHypothesis[] {
  const { key, value } = entry;
  if (typeof value !== 'number' || value <= 0 || /max_position|n_positions/.test(key)) return [];
  const form = settingTo(entry, (other) => other);
  if (!COUNTS.test(key) || !Number.isInteger(value)) {
    return [{ ...form, parameter: { low: value / 1e3, high: value * 1e3, logarithmic: true, correct: value } }];
  }
  const cutShort = /window/.test(key) && firstWrongToken ? [firstWrongToken, firstWrongToken - 1] : [];
  const near =
    value > sequence.tokens.length && /window/.test(key) ? [] : [value - 1, value + 1, 2 * value, value >> 1];
  return [{ ...form, parameter: { choices: [...near, ...cutShort].filter((count) => count > 0 && count !== value) } }];
}

function settingTo({ key, value: correct }: ConfigKey, valueOf: (parameter: number) => unknown): TensorHypothesis {
  return {
    // A null would delete the key from a patch.
    patch: (parameter) => ({ config: { [key]: valueOf(parameter) ?? 'none' } }),
    explain: (parameter) =>
      `The model runs as if ${key} were ${spell(valueOf(parameter))}; config.json says ${spell(correct)}.`,
  };
}

function spell(value: unknown): string {
  if (Array.isArray(value)) {
    return new Set(value).size === 1 ? `${spell(value[0])} throughout` : `[${value.map(spell).join(', ')}]`;
  }
  return typeof value === 'number' ? formatSetting(value) : JSON.stringify(value);
}
