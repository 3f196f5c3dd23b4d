import type { TensorCause } from '../search/hypothesis.ts';
import { formatSetting } from '../../wording.ts';
import { normGroups } from './sites.ts';

export const normEpsilon: TensorCause = {
  id: 'norm-epsilon',
  inRuntime: 'A constant in the norm kernel, or a default that the loader falls back to.',
  inFiles: 'The GGUF key attention.layer_norm_rms_epsilon, or normalization.rmsNormEps in an RDRR manifest.',
  fix: "Take epsilon from the source's config, which usually calls it rms_norm_eps.",
  propose(site) {
    const groups = normGroups(site);
    // Epsilon is one setting for all norms, and matters most in the first; slow replays try only those two.
    const tried = site.isCheap ? groups : [...new Set([...groups.slice(0, 1), ...groups.slice(-1)])];
    return tried.map(({ spec: { epsilon: correct }, subjects, patch }) => ({
      subjects,
      parameter: { low: 1e-10, high: 1, logarithmic: true, likely: [1e-5, 1e-6, 0], correct },
      patch: (epsilon) => patch({ epsilon }),
      explain: (epsilon, label) =>
        `In ${label}, epsilon is ${formatSetting(epsilon)}; the source says ${formatSetting(correct)}.`,
    }));
  },
};
