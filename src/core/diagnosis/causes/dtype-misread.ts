import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import { isHeldByFiles } from '../search/held-by-files.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { namesOf } from './names.ts';
import { singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

const MISREADINGS = [
  { stored: 'BF16', as: 'F16' },
  { stored: 'F16', as: 'BF16' },
] as const;

export const dtypeMisread: TensorCause = {
  id: 'dtype-misread',
  inRuntime: 'A loader or kernel that treats every two-byte type alike.',
  inFiles: "The tensor's type field, as the converter wrote it.",
  fix: 'Convert the values between F16 and BF16, rather than relabelling the bytes.',
  async propose(site) {
    const hypotheses: TensorHypothesis[] = [];
    for (const group of singlesAndGroups(mismatchedFirst(site), [(weight) => weight.rows > 1])) {
      for (const reinterpret of MISREADINGS.filter(({ stored }) => !looksLikeNoBias(group, stored))) {
        const { stored, as } = reinterpret;
        const patch = transforming(group, { reinterpret });
        const isInFiles = await filesHold(site, patch, group);
        hypotheses.push({
          isInFiles,
          patch: () => patch,
          decoy: isInFiles ? undefined : () => transforming(group, { reinterpret, reverse: true }),
          undo: () => transforming(group, { reinterpret: { stored: as, as: stored } }),
          subjects: namesOf(group),
          explain: (_, label) => `The ${stored} bits of ${label} are read as ${as}.`,
        });
      }
    }
    return hypotheses;
  },
};

async function filesHold({ files, reference }: Site, patch: NetworkPatch, weights: Weight[]): Promise<boolean> {
  if (!weights.every(({ name }) => files?.mismatched.has(name))) return false;
  return isHeldByFiles(await reference.patched(patch), files, weights);
}

/** Any one of a branch's weights, misread, can silence it. The files tell which. */
function mismatchedFirst(site: Site): Weight[] {
  const rank = ({ name }: Weight): number => (site.files?.mismatched.has(name) ? 0 : 1);
  return suspectedWeights(site).toSorted((a, b) => rank(a) - rank(b));
}

/** Small F16 values read as BF16 are all but zero. Of biases stored otherwise, that is better called missing. */
function looksLikeNoBias(weights: Weight[], stored: string): boolean {
  return stored === 'F16' && weights.every((weight) => weight.name.endsWith('.bias') && weight.stored.dtype !== stored);
}
