import type { LayerPatch } from '../../model/patch/schema.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { configKey } from './names.ts';
import { suspectsOf } from './sites.ts';

export const expertClamp: TensorCause = {
  id: 'expert-clamp',
  inRuntime: 'A plain SwiGLU kernel. gpt-oss clamps the gate and the up projection, and adds 1 to the latter.',
  fix: 'Clamp the gate from above and the up projection both ways, then add the offset, as the source does.',
  propose(site) {
    const [stage] = suspectsOf(site, 'experts');
    const { limit = null, upOffset = 0 } = stage?.settings ?? {};
    if (limit === null) return [];
    const clamps = `clamps at ${formatSetting(limit)}${configKey(site, 'ffn.limit')}`;
    const adds = `adds ${formatSetting(upOffset)} to the up projection`;
    const form = (ffn: LayerPatch['ffn'], mistake: string, says: string): TensorHypothesis => ({
      patch: () => ({ ffn }),
      explain: () => `The experts ${mistake}; the source ${says}.`,
    });
    const both = `${clamps} and ${adds}`;
    return [
      form({ limit: 'none' }, 'clamp nothing', clamps),
      form({ upOffset: 0 }, 'add no offset', adds),
      form({ limit: 'none', upOffset: 0 }, 'have neither clamp nor offset', both),
      form({ limit: 'none', upOffset: 0, activation: 'silu' }, 'compute a plain SwiGLU', both),
      {
        parameter: { low: limit / 8, high: limit * 8, logarithmic: true, correct: limit },
        patch: (other) => ({ ffn: { limit: other } }),
        explain: (other) => `The experts clamp at ${formatSetting(other)}; the source ${clamps}.`,
      },
    ];
  },
};
