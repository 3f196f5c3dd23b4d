import type { Hypothesis, TensorCause } from '../search/hypothesis.ts';
import { labelOf, singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

const MISREADINGS = [
  { stored: 'BF16', as: 'F16' },
  { stored: 'F16', as: 'BF16' },
] as const;

export const dtypeMisread: TensorCause = {
  id: 'dtype-misread',
  livesIn: "The tensor's type field, or a loader that treats every two-byte type alike.",
  fix: 'Convert the values between F16 and BF16, rather than relabelling the bytes.',
  propose: (site) =>
    singlesAndGroups(suspectedWeights(site), [(weight) => weight.rows > 1]).flatMap((group) =>
      MISREADINGS.map(({ stored, as }): Hypothesis => ({
        patch: () => transforming(group, { reinterpret: { stored, as } }),
        undo: () => transforming(group, { reinterpret: { stored: as, as: stored } }),
        explain: () => `The ${stored} bits of ${labelOf(group)} are read as ${as}.`,
      })),
    ),
};
