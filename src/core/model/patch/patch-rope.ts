import type { RopeScaling, RopeSpec } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import { badPatch } from './bad-patch.ts';
import type { LayerPatch } from './schema.ts';

type RopePatch = NonNullable<LayerPatch['rope']>;

export function patchRope(rope: RopeSpec, patch: RopePatch, headDim: number): RopeSpec {
  const patched = {
    ...rope,
    ...patch,
    positions: { ...rope.positions, ...patch.positions },
    scaling: patch.scaling ? patchScaling(rope.scaling, patch.scaling) : rope.scaling,
  };
  const room = headDim - (rope.firstDim ?? 0);
  if (patched.rotaryDim > room) throw badPatch(`rope.rotaryDim is ${patched.rotaryDim}, but a head has ${room}.`);
  for (const [key, value] of Object.entries(patched.scaling)) {
    if (!Array.isArray(value) || value.length >= patched.rotaryDim / 2) continue;
    throw badPatch(`rope.scaling.${key} needs ${patched.rotaryDim / 2} values, one for each pair.`);
  }
  return patched;
}

function patchScaling(current: RopeScaling, patch: NonNullable<RopePatch['scaling']>): RopeScaling {
  const type = patch.type ?? current.type;
  const given: typeof patch = type === current.type ? { ...current, ...patch } : patch;
  const need = <Key extends keyof typeof given>(key: Key): NonNullable<(typeof given)[Key]> => {
    const value = given[key];
    if (value === undefined) throw badPatch(`rope.scaling of type "${type}" needs "${key}".`);
    return value;
  };
  switch (type) {
    case 'none':
      if (!patch.type) throw badPatch('the model has no RoPE scaling, so rope.scaling needs a "type".');
      return { type };
    case 'linear':
      return { type, factor: need('factor') };
    case 'divisors':
      return { type, divisors: need('divisors') };
    case 'longrope':
      return {
        type,
        short: need('short'),
        long: need('long'),
        originalMaxPositions: need('originalMaxPositions'),
        attentionFactor: need('attentionFactor'),
      };
    case 'llama3':
      return {
        type,
        factor: need('factor'),
        lowFreqFactor: need('lowFreqFactor'),
        highFreqFactor: need('highFreqFactor'),
        originalMaxPositions: need('originalMaxPositions'),
      };
    case 'yarn':
      // The defaults are the YaRN paper's, as in Transformers.
      return {
        type,
        factor: need('factor'),
        originalMaxPositions: need('originalMaxPositions'),
        betaFast: given.betaFast ?? 32,
        betaSlow: given.betaSlow ?? 1,
        attentionFactor: given.attentionFactor ?? yarnAttentionFactor(need('factor')),
        truncate: given.truncate ?? true,
      };
  }
}
