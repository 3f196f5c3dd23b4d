import type { Weight } from '../../model/weight.ts';
import type { Reference } from '../../reference/reference.ts';
import { rowDistance } from '../judging/distance.ts';
import type { CandidateFiles } from './hypothesis.ts';

/** Two copies of a weight are nearer than this, however they are quantized. */
const SAME_WEIGHT = 0.5;

/** Whether a patch has turned one of these weights into the wrong one that the candidate's files hold. */
export async function isHeldByFiles(
  patched: Reference | null,
  files: CandidateFiles | null,
  weights: Weight[],
): Promise<boolean> {
  for (const { name } of weights.filter((weight) => files?.mismatched.has(weight.name))) {
    const [actual, wanted] = await Promise.all(
      [patched, files?.model].map(async (one) => one?.weights.get(name)?.readRows(0, 1)),
    );
    if (actual && wanted && rowDistance({ token: 0, actual, wanted }) < SAME_WEIGHT) return true;
  }
  return false;
}
