import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { isAdapter } from '../model/adapter.ts';
import { describeModel } from '../model/load-model.ts';
import type { Model } from '../model/model.ts';
import { isPlainCheckpoint, LACKS_FAMILY } from '../model/modules/eligible.ts';
import type { Task } from '../task.ts';
import { compareModels } from './compare-models.ts';
import { compareByName } from './compare/by-name.ts';
import type { Comparison } from './compare/compare-weights.ts';
import { comparePairs } from './pairing/compare-pairs.ts';

/**
 * Compares two artifacts as models where both can be read as models. Failing that, as with a loose shard or an
 * architecture that we have no family for, it pairs a GGUF's tensors with its source's, or else those of the same name.
 */
export async function compareArtifacts(candidate: Artifact, source: Artifact, task: Task): Promise<Comparison> {
  const [found, expected] = [await tryToRead(candidate), await tryToRead(source)];
  const adapter = [found, expected].find((side) => side instanceof FaultlineError && side.code === 'unapplied-adapter');
  if (adapter && !(isAdapter(candidate) && isAdapter(source))) throw adapter;
  const obstacles = [found, expected].filter((side) => side instanceof FaultlineError);
  const lacksFamily = obstacles.length > 0 && obstacles.every(({ code }) => LACKS_FAMILY.includes(code));
  if (lacksFamily && candidate.format === 'gguf' && isPlainCheckpoint(source)) {
    const { findings, weights, skipped } = await comparePairs(candidate, source, task);
    return { findings, weights, skipped };
  }
  if (found instanceof FaultlineError) return compareByName(candidate, source, found, task);
  if (expected instanceof FaultlineError) return compareByName(candidate, source, expected, task);
  return compareModels(found, expected, task);
}

async function tryToRead(artifact: Artifact): Promise<Model | FaultlineError> {
  try {
    return await describeModel(artifact);
  } catch (error) {
    if (error instanceof FaultlineError) return error;
    throw error;
  }
}
