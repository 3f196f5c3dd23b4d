// The comparison of two artifacts that cannot both be read as models: tensors of the same name, and settings as written.
import { FaultlineError } from '../../errors.ts';
import type { Artifact } from '../../formats/artifact.ts';
import { canDecode, storageType } from '../../formats/dtypes.ts';
import { hasErrors, openQuestion, type Finding } from '../../formats/finding.ts';
import { statedPacking } from '../../formats/packed/unpack.ts';
import { valueCount } from '../../formats/shape.ts';
import type { Weight } from '../../model/weight.ts';
import { storedWeight } from '../../model/weights/views.ts';
import type { Task } from '../../task.ts';
import { listSome } from '../../wording.ts';
import { inCommonForm, withDoubts } from '../packed/common-form.ts';
import { foldSitesOfNames } from '../packed/fold-sites.ts';
import { isMask, isTokenTable, mayBeLeftOut } from '../tensor-roles.ts';
import { compareMatrices, type Comparison } from './compare-weights.ts';
import { differentModels, kinshipOf, refuseRetrained, refuseUnrelated } from './same-model.ts';

/** Keys that say how a file was made or stored, and nothing of what it computes. */
const PROVENANCE = /^(general|quantize|split)\.(?!architecture$)|^(_.*|transformers_version|(torch_)?dtype|use_cache)$/;

/** `obstacle` is why they cannot be compared as models. */
export async function compareByName(
  storedCandidate: Artifact,
  storedSource: Artifact,
  obstacle: FaultlineError,
  task: Task,
): Promise<Comparison> {
  const { candidate, source, rearranged } = await inCommonForm(storedCandidate, storedSource);
  const isDamaged = obstacle.code === 'damaged-artifact';
  const refusal = await findRefusal(candidate, source, obstacle);
  if (refusal && !isDamaged) throw refusal;
  if (refusal) {
    return { findings: [], weights: [], skipped: ['The comparison with the source: the files are damaged.'] };
  }

  const all = [...candidate.tensors.values(), ...source.tensors.values()];
  const unknown = new Set(all.filter(({ dtype }) => !storageType(dtype)).map(({ name }) => name));
  // Savers differ on the value that a mask hides with, which may be minus infinity.
  const incomparable = new Set([...unknown, ...all.filter(isMask).map(({ name }) => name)]);
  const leftOut = new Set([...incomparable, ...rearranged]);
  const [found, expected] = [
    weightsToCompare(candidate, source, leftOut),
    weightsToCompare(source, candidate, leftOut),
  ];
  const names = { candidate: candidate.name, source: source.name };
  if (!isDamaged) await refuseUnrelated(found, expected, names);
  const comparison = await compareMatrices(found, expected, task, undefined, foldSitesOfNames(expected));
  comparison.findings = withDoubts(comparison.findings, candidate, source, rearranged);
  if (!isDamaged) refuseRetrained(comparison.weights, expected, names);

  const { skipped, findings } = comparison;
  const isAccountedFor = (name: string): boolean => found.has(name) || expected.has(name) || leftOut.has(name);
  const oneSided = all
    .filter(({ name, shape }) => valueCount(shape) > 0 && !isAccountedFor(name))
    .map(({ name }) => name);
  if (oneSided.length > 0) skipped.push(`The comparison of ${listSome(oneSided)}, which only one side has.`);
  if (incomparable.size > 0) {
    skipped.push(`The comparison of masks and unknown types: ${listSome([...incomparable])}.`);
  }
  if (unknown.size > 0) {
    const message = `${listSome([...unknown])} could not be compared: Faultline cannot read the type. Compare a copy in F16 or BF16.`;
    findings.push(openQuestion('not-compared', message));
  }
  const reason = isDamaged ? 'The files are damaged.' : obstacle.message;
  skipped.push(`The settings and tokenizer against the source's; tensors were compared by name. ${reason}`);
  if (!isDamaged) findings.push(...unjudgedSettings(candidate, source, obstacle));
  return comparison;
}

/** Why the same name does not mean the same values on both sides, or null if it does. */
async function findRefusal(
  candidate: Artifact,
  source: Artifact,
  obstacle: FaultlineError,
): Promise<FaultlineError | null> {
  const cannot = `${candidate.name} cannot be compared with ${source.name}`;
  const [found, expected] = [candidate, source].map(keepsScalesApart);
  if (found !== null && expected !== null && found !== expected) {
    const reason = 'only one of them has a quantization_config, whose scales Faultline could not apply';
    return new FaultlineError('unsupported-setting', `${cannot}: ${reason}. ${obstacle.message}`);
  }
  if ([...candidate.tensors.keys()].some((name) => source.tensors.has(name))) return null;
  if (await haveOtherEmbeddings(candidate, source)) {
    return differentModels({ candidate: candidate.name, source: source.name }, 'their token embeddings are unlike');
  }
  const need = 'They name their tensors differently, and Faultline pairs those only for a whole model that it can run';
  const remedy = 'To compare the weights, give a source in the same format, such as the F16 GGUF of a quantized one';
  return new FaultlineError(obstacle.code, `${cannot}. ${obstacle.message} ${need}. ${remedy}.`, obstacle.details);
}

/** The one tensor that can be paired in any architecture and format. */
async function haveOtherEmbeddings(candidate: Artifact, source: Artifact): Promise<boolean> {
  const [found, expected] = [candidate, source].map(({ tensors }) => [...tensors.values()].filter(isTokenTable));
  if (found.length !== 1 || expected.length !== 1) return false;
  const tables = [...found, ...expected];
  if (found[0].shape[1] !== expected[0].shape[1]) return true;
  if (!tables.every(({ dtype }) => canDecode(dtype))) return false;
  const [one, other] = tables.map((table) => storedWeight(table.name, table));
  return (await kinshipOf(one, other)) === 'unrelated';
}

/** Of a checkpoint that could not be unpacked. Null where there is no config to say. */
function keepsScalesApart(artifact: Artifact): boolean | null {
  if (artifact.format !== 'safetensors') return false;
  return artifact.config && Boolean(statedPacking(artifact.config));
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

/** Settings that are written alike compute alike. Of any others, we cannot tell. */
function unjudgedSettings(candidate: Artifact, source: Artifact, obstacle: FaultlineError): Finding[] {
  const [found, expected] = [candidate, source].map(writtenSettings);
  if (!found || !expected) return [];
  const keys = [...new Set([...Object.keys(found), ...Object.keys(expected)])].filter(
    (key) => !PROVENANCE.test(key) && JSON.stringify(found[key]) !== JSON.stringify(expected[key]),
  );
  if (keys.length === 0) return [];
  const doubt = `The settings differ from the source's in ${listSome(keys)}: check by hand whether that matters.`;
  return [openQuestion('not-compared', `${doubt} ${obstacle.message}`)];
}

function writtenSettings(artifact: Artifact): Record<string, unknown> | null {
  if (artifact.isLooseShard) return null;
  if (artifact.format === 'gguf') return Object.fromEntries(artifact.metadata);
  if (artifact.format === 'safetensors') return artifact.config;
  const { architecture, inference } = artifact.manifest ?? {};
  return { architecture, inference };
}
