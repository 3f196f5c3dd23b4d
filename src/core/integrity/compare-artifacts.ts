import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { storageType } from '../formats/dtypes.ts';
import { listSome } from '../formats/file-names.ts';
import { valueCount } from '../formats/shape.ts';
import { loadModel } from '../model/load-model.ts';
import type { Model } from '../model/model.ts';
import type { Weight } from '../model/weight.ts';
import { storedWeight } from '../model/weights/views.ts';
import type { Task } from '../task.ts';
import { compareModels } from './compare-models.ts';
import { compareMatrices, type Comparison } from './compare/compare-weights.ts';
import { hasErrors } from './finding.ts';
import { mayBeLeftOut } from './tensor-roles.ts';

/**
 * Compares two artifacts as models where both can be read as models. Failing that, as with a loose shard or an
 * architecture that we cannot run, it compares the tensors that have the same names.
 */
export async function compareArtifacts(candidate: Artifact, source: Artifact, task: Task): Promise<Comparison> {
  const [found, expected] = [await tryToLoad(candidate), await tryToLoad(source)];
  if (!(found instanceof FaultlineError) && !(expected instanceof FaultlineError))
    return compareModels(found, expected, task);

  const obstacle = (found instanceof FaultlineError ? found : expected) as FaultlineError;
  const [tensors, sourceTensors] = [matricesOf(candidate), matricesOf(source)];
  const shared = [...tensors.keys()].filter((name) => sourceTensors.has(name));
  if (shared.length === 0) {
    if (obstacle.code === 'damaged-artifact')
      return { findings: [], weights: [], skipped: ['The comparison with the source: the files are damaged.'] };
    const message = `${candidate.name} cannot be compared with ${source.name}: they have no tensor name in common. ${obstacle.message}`;
    throw new FaultlineError(obstacle.code, message, obstacle.details);
  }
  const isPart = (artifact: Artifact): boolean => artifact.isLooseShard || hasErrors(artifact.findings);
  const [own, sources] = [
    comparable(tensors, sourceTensors, isPart(source)),
    comparable(sourceTensors, tensors, isPart(candidate)),
  ];
  const comparison = await compareMatrices(own, sources, task);
  const leftOut = [...tensors.keys(), ...sourceTensors.keys()].filter((name) => !own.has(name) && !sources.has(name));
  if (leftOut.length > 0) comparison.skipped.push(`The comparison of ${listSome(leftOut)}, which only one side has.`);
  const reason = obstacle.code === 'damaged-artifact' ? 'The files are damaged.' : obstacle.message;
  comparison.skipped.push(`The settings and tokenizer against the source's; tensors were compared by name. ${reason}`);
  return comparison;
}

/** Leaves out what the other side may lack without having dropped it: all of it, if that side is only a part. */
function comparable(all: Map<string, Weight>, other: Map<string, Weight>, isOtherPart: boolean): Map<string, Weight> {
  return new Map([...all].filter(([name, { stored }]) => other.has(name) || !(isOtherPart || mayBeLeftOut(stored))));
}

async function tryToLoad(artifact: Artifact): Promise<Model | FaultlineError> {
  try {
    return await loadModel(artifact);
  } catch (error) {
    if (error instanceof FaultlineError) return error;
    throw error;
  }
}

function matricesOf({ tensors }: Artifact): Map<string, Weight> {
  const readable = [...tensors.values()].filter(({ dtype, shape }) => storageType(dtype) && valueCount(shape) > 0);
  return new Map(readable.map((tensor) => [tensor.name, storedWeight(tensor.name, tensor)]));
}
