import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { formatSetting } from '../../wording.ts';
import { normGroups } from './sites.ts';

function factor(offset: number): string {
  return offset === 0 ? 'the weight' : `${formatSetting(offset)} + the weight`;
}

export const normOffset: TensorCause = {
  id: 'norm-offset',
  inRuntime:
    'The norm kernel, or the loader. Gemma multiplies by 1 + the weight, and a GGUF already holds that sum. The ' +
    'Q/K norms and the final norm are often missed.',
  inFiles:
    'The converter. For Gemma, GGUF folds the 1 into the file, and RDRR leaves it to ' +
    'normalization.rmsNormWeightOffset. The Q/K norms and the final norm are often missed.',
  fix: 'Add the 1 in exactly one place, and only for a family that has it.',
  propose: (site) =>
    normGroups(site).flatMap(({ spec: { weightOffset: correct }, subjects, patch }) => {
      const anyOffset: TensorHypothesis = {
        patch: (weightOffset) => patch({ weightOffset }),
        undo: (offset) => patch({ weightOffset: 2 * correct - offset }),
        subjects,
        explain: (offset, label) =>
          `In ${label}, values are multiplied by ${factor(offset)}; the source says ${factor(correct)}.`,
      };
      const byOne = [correct - 1, correct + 1].map((offset) => ({ ...anyOffset, parameter: { choices: [offset] } }));
      const fitted = { ...anyOffset, parameter: { low: -2, high: 4, logarithmic: false, correct } };
      return site.isCheap ? [...byOne, fitted] : byOne;
    }),
};
