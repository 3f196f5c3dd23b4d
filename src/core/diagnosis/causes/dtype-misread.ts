import type { Weight } from '../../model/weight.ts';
import type { Hypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { shortNames, singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

const MISREADINGS = [
  { stored: 'BF16', as: 'F16' },
  { stored: 'F16', as: 'BF16' },
] as const;

export const dtypeMisread: TensorCause = {
  id: 'dtype-misread',
  inRuntime: 'A loader or kernel that treats every two-byte type alike.',
  inFiles: "The tensor's type field, as the converter wrote it.",
  fix: 'Convert the values between F16 and BF16, rather than relabelling the bytes.',
  propose: (site) =>
    singlesAndGroups(mismatchedFirst(site), [(weight) => weight.rows > 1]).flatMap((group) =>
      MISREADINGS.filter(({ stored }) => !looksLikeNoBias(group, stored)).map(({ stored, as }): Hypothesis => ({
        patch: () => transforming(group, { reinterpret: { stored, as } }),
        undo: () => transforming(group, { reinterpret: { stored: as, as: stored } }),
        subjects: shortNames(group),
        explain: (_, label) => `The ${stored} bits of ${label} are read as ${as}.`,
      })),
    ),
};

/** Any one of a branch's weights, misread, can silence it. The files tell which. */
function mismatchedFirst(site: Site): Weight[] {
  const rank = ({ name }: Weight): number => (site.files?.mismatched.has(name) ? 0 : 1);
  return suspectedWeights(site).toSorted((a, b) => rank(a) - rank(b));
}

/** Small F16 values read as BF16 are all but zero. Of biases stored otherwise, that is better called missing. */
function looksLikeNoBias(weights: Weight[], stored: string): boolean {
  return stored === 'F16' && weights.every((weight) => weight.name.endsWith('.bias') && weight.stored.dtype !== stored);
}
