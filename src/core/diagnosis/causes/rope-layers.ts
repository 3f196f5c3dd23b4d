import type { Site, TensorCause } from '../search/hypothesis.ts';
import { configKey } from './names.ts';
import { suspectsOf } from './sites.ts';

export function hasLayersWithoutRope({ settings }: Site): boolean {
  return settings.layers.some(({ rope }) => rope?.rotaryDim === 0);
}

export const ropeLayers: TensorCause = {
  id: 'rope-layers',
  inRuntime: 'The rule for which layers have RoPE: absent, counted from 0 in place of 1, or read the wrong way round.',
  inFiles: 'no_rope_layers in the config, which despite its name has a 1 for each layer with RoPE.',
  fix: 'Rotate Q and K in exactly the layers where the source does.',
  propose(site) {
    const [stage] = suspectsOf(site, 'rope');
    if (!stage || !hasLayersWithoutRope(site)) return [];
    const key = configKey(site, 'rope.rotaryDim');
    const usual = site.settings.layers.find(({ rope }) => rope?.rotaryDim)?.rope?.rotaryDim ?? stage.headDim ?? 0;
    const added = {
      patch: () => ({ rope: { rotaryDim: usual } }),
      explain: () => `Q and K are rotated by RoPE in a layer where the source has none${key}.`,
    };
    const skipped = {
      patch: () => ({ rope: { rotaryDim: 0 } }),
      explain: () => `Q and K are not rotated in a layer where the source has RoPE${key}.`,
    };
    // Over several layers, the site's own may be of either kind.
    return site.stage.layer === null ? [added, skipped] : [stage.settings.rotaryDim === 0 ? added : skipped];
  },
};
