import type { TensorCause } from '../search/hypothesis.ts';
import { weightsLabel } from './names.ts';
import { singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

export const adapterMerge: TensorCause = {
  id: 'adapter-merge',
  inRuntime: 'Where the runtime applies a LoRA adapter.',
  inFiles: 'The step that merged a LoRA adapter into one side or the other.',
  fix: 'Merge the same adapter into both sides, once, and at the same scale: lora_alpha / r, or lora_alpha / sqrt(r) with rsLoRA.',
  propose(site) {
    const { files } = site;
    const ranks = files?.lowRank;
    if (!files || !ranks) return [];
    const changed = suspectedWeights(site).filter(({ name }) => ranks.has(name));
    return singlesAndGroups(changed).map((group) => ({
      patch: () => transforming(group, { from: files.path }),
      subjects: group.map((weight) => weightsLabel([weight])),
      explain: (_, subjects) =>
        `The file differs from the source in ${subjects} by a change of rank about ${ranks.get(group[0].name)}: ` +
        'a LoRA adapter is merged into only one of them, or at another scale.',
    }));
  },
};
