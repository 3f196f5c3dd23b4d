import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { storageType } from '../formats/dtypes.ts';
import { valueCount } from '../formats/shape.ts';
import { fieldsOf } from '../formats/text.ts';
import { loadModel } from '../model/load-model.ts';
import type { Model } from '../model/model.ts';
import type { Weight } from '../model/weight.ts';
import { storedWeight } from '../model/weights/views.ts';
import type { Task } from '../task.ts';
import { listSome } from '../wording.ts';
import { compareModels } from './compare-models.ts';
import { compareMatrices, type Comparison } from './compare/compare-weights.ts';
import { hasErrors } from './finding.ts';
import { isMask, mayBeLeftOut } from './tensor-roles.ts';

/**
 * Compares two artifacts as models where both can be read as models. Failing that, as with a loose shard or an
 * architecture that we cannot run, it compares the tensors that have the same names.
 */
export async function compareArtifacts(candidate: Artifact, source: Artifact, task: Task): Promise<Comparison> {
  const [found, expected] = [await tryToLoad(candidate), await tryToLoad(source)];
  if (found instanceof FaultlineError) return compareByName(candidate, source, found, task);
  if (expected instanceof FaultlineError) return compareByName(candidate, source, expected, task);
  return compareModels(found, expected, task);
}

async function tryToLoad(artifact: Artifact): Promise<Model | FaultlineError> {
  try {
    return await loadModel(artifact);
  } catch (error) {
    if (error instanceof FaultlineError) return error;
    throw error;
  }
}

/** `obstacle` is why they cannot be compared as models. */
async function compareByName(
  candidate: Artifact,
  source: Artifact,
  obstacle: FaultlineError,
  task: Task,
): Promise<Comparison> {
  const isDamaged = obstacle.code === 'damaged-artifact';
  const refusal = findRefusal(candidate, source, obstacle);
  if (refusal && !isDamaged) throw refusal;
  if (refusal) {
    return { findings: [], weights: [], skipped: ['The comparison with the source: the files are damaged.'] };
  }

  const all = [...candidate.tensors.values(), ...source.tensors.values()];
  // Savers differ on the value that a mask hides with, which may be minus infinity.
  const incomparable = new Set(
    all.filter((tensor) => isMask(tensor) || !storageType(tensor.dtype)).map(({ name }) => name),
  );
  const [found, expected] = [
    weightsToCompare(candidate, source, incomparable),
    weightsToCompare(source, candidate, incomparable),
  ];
  const comparison = await compareMatrices(found, expected, task);

  const { skipped } = comparison;
  const isAccountedFor = (name: string): boolean => found.has(name) || expected.has(name) || incomparable.has(name);
  const oneSided = all
    .filter(({ name, shape }) => valueCount(shape) > 0 && !isAccountedFor(name))
    .map(({ name }) => name);
  if (oneSided.length > 0) skipped.push(`The comparison of ${listSome(oneSided)}, which only one side has.`);
  if (incomparable.size > 0) {
    skipped.push(`The comparison of masks and unknown types: ${listSome([...incomparable])}.`);
  }
  const reason = isDamaged ? 'The files are damaged.' : obstacle.message;
  skipped.push(`The settings and tokenizer against the source's; tensors were compared by name. ${reason}`);
  return comparison;
}

/** Why the same name does not mean the same values on both sides, or null if it does. */
function findRefusal(candidate: Artifact, source: Artifact, obstacle: FaultlineError): FaultlineError | null {
  const cannot = `${candidate.name} cannot be compared with ${source.name}`;
  const [found, expected] = [candidate, source].map(keepsScalesApart);
  if (found !== null && expected !== null && found !== expected) {
    const reason = 'only one of them has a quantization_config, whose scales Faultline does not apply';
    return new FaultlineError('unsupported-setting', `${cannot}: ${reason}. Dequantize that one, and compare again.`);
  }
  if ([...candidate.tensors.keys()].some((name) => source.tensors.has(name))) return null;
  const message = `${cannot}: they have no tensor name in common. ${obstacle.message}`;
  return new FaultlineError(obstacle.code, message, obstacle.details);
}

/** As FP8, GPTQ, AWQ and MLX checkpoints do. Null where there is no config to say. */
function keepsScalesApart(artifact: Artifact): boolean | null {
  if (artifact.format !== 'safetensors') return false;
  const { config } = artifact;
  if (!config) return null;
  return [config, fieldsOf(config.text_config)].some((part) => part.quantization_config ?? part.quantization);
}

/** Leaves out what the other side may lack without having dropped it: all of it, if that side is only a part. */
function weightsToCompare(side: Artifact, other: Artifact, incomparable: Set<string>): Map<string, Weight> {
  const isOtherPart = other.isLooseShard || hasErrors(other.findings);
  const weights = new Map<string, Weight>();
  for (const [name, tensor] of side.tensors) {
    const isExcused = !other.tensors.has(name) && (isOtherPart || mayBeLeftOut(tensor));
    const hasValues = valueCount(tensor.shape) > 0;
    if (hasValues && !isExcused && !incomparable.has(name)) weights.set(name, storedWeight(name, tensor));
  }
  return weights;
}
