// A listed cause that reproduces a stage may be only half of a move, or a setting that stands in for a repeat.
import { sameJson } from '../../formats/json.ts';
import type { Stage } from '../../reference/stages.ts';
import { valuesUnwritten } from '../causes/kinds/values-unwritten.ts';
import { stageMoved, stageRepeated } from '../causes/kinds/wiring.ts';
import { phasedStage, samePhasedStage } from '../judging/phased-stage.ts';
import { patchOf } from './scope.ts';
import { searchScope, type Proven } from './search.ts';
import type { Trial } from './trial.ts';

type Proofs = Record<'proven' | 'rivals', Proven[]>;

/** What a search found, with any simpler story that fits as well put before it or in its place. */
export async function challenge(trial: Trial, suspects: Stage[], found: Proofs, workLimit: number): Promise<Proofs> {
  const [listed, second] = found.proven;
  const patched = listed && !second && (await trial.apply(patchOf(listed, trial.model.layerCount)));
  if (!patched) return found;
  const changed = suspects.filter(
    ({ name }) => !samePhasedStage(phasedStage(trial.model, name), phasedStage(patched, name)),
  );
  if (changed.length === 0 || hasOtherWeights(trial, changed)) return found;

  const causes = [stageMoved, stageRepeated, ...(listed.hypothesis.lastResort ? [valuesUnwritten] : [])];
  const [other] = await searchScope(trial, { suspects: changed, scope: listed, causes }, workLimit);
  if (!other || !trial.isAsGood(other.loss, listed.loss)) return found;
  if (hasOtherSettings(trial, changed)) return { ...found, rivals: [...found.rivals, other] };
  if (other.hypothesis.isSeenLater || !trial.isAsGood(listed.loss, other.loss)) return { proven: [other], rivals: [] };
  // A norm changes little of what is normalized already, so there a repeat can pass for any small mistake.
  const isSimpler = other.cause === stageRepeated && changed.every(({ operation }) => operation !== 'norm');
  return isSimpler
    ? { proven: [other], rivals: [listed, ...found.rivals] }
    : { ...found, rivals: [...found.rivals, other] };
}

/** Whether the candidate's files give one of these stages other weights. */
function hasOtherWeights({ bench: { files } }: Trial, stages: Stage[]): boolean {
  return stages.some(({ weights }) => weights.some(({ name }) => files?.mismatched.has(name)));
}

function hasOtherSettings({ bench: { files } }: Trial, stages: Stage[]): boolean {
  return stages.some(({ name, settings }) => {
    const own = files?.model.spec.stages.find((stage) => stage.name === name);
    return own !== undefined && own.operation !== 'module' && !isNearly(own.settings, settings);
  });
}

/** A file may hold a setting in F32. */
function isNearly(first: unknown, second: unknown): boolean {
  const rounded = (settings: unknown): unknown =>
    JSON.parse(
      JSON.stringify(settings, (_, value: unknown) => (typeof value === 'number' ? value.toPrecision(5) : value)),
    );
  return sameJson(rounded(first), rounded(second));
}
