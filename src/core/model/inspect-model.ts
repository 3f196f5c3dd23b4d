import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { errorsIn, type Finding } from '../formats/finding.ts';
import { unpack } from '../formats/packed/unpack.ts';
import { listSome } from '../wording.ts';
import { refuseAdapterFile, refuseAdapterTensors } from './adapter.ts';
import type { Blueprint } from './graph/decoder.ts';
import { readGgufSettings } from './settings/from-gguf.ts';
import { readHfSettings } from './settings/from-hf.ts';
import { readRdrrSettings } from './settings/from-rdrr.ts';
import { inCommonDialect } from './settings/ollama-dialect.ts';
import type { ModelSpec } from './spec.ts';
import { bindWeights, type Binding } from './weights/bind-weights.ts';

export interface ModelInspection {
  /** Null where the settings could not be read. */
  spec: ModelSpec | null;
  layout?: Blueprint['layout'];
  /** Why not: a loose shard, damage, or an architecture or setting that we cannot run. */
  skipped: FaultlineError | null;
  /** The tensor of each weight that was found in the right shape, by the weight's name in the model. */
  bindings: Map<string, Binding>;
  /** Tensors that the settings call for and that are absent or of another shape, and settings that make no sense. */
  findings: Finding[];
}

const SKIPPING_CODES = [
  'unsupported-architecture',
  'unsupported-setting',
  'missing-config',
  'loose-shard',
  'unapplied-adapter',
  'damaged-artifact',
  'invalid-setting',
];

/** Holds an artifact's tensors against its settings. What stops that is given back, not thrown. */
export async function inspectModel(artifact: Artifact): Promise<ModelInspection> {
  try {
    return { ...(await bindModel(inCommonDialect(artifact))), skipped: null };
  } catch (error) {
    if (!(error instanceof FaultlineError) || !SKIPPING_CODES.includes(error.code)) throw error;
    const finding: Finding = {
      code: 'not-a-model-file',
      severity: 'error',
      message: error.message,
      file: error.details.file as string | undefined,
    };
    const isDamage = error.code === 'invalid-setting';
    return { spec: null, skipped: error, bindings: new Map(), findings: isDamage ? [finding] : [] };
  }
}

export async function bindModel(
  artifact: Artifact,
): Promise<Blueprint & Pick<ModelInspection, 'bindings' | 'findings'>> {
  refuseDamage(artifact.name, artifact.findings);
  if (artifact.isLooseShard) {
    throw new FaultlineError(
      'loose-shard',
      `${artifact.name} is only one shard of a model. Name the folder that holds them all.`,
    );
  }
  await refuseAdapterFile(artifact);
  const unpacked = await unpack(artifact);
  const blueprint = await readSettings(unpacked.artifact);
  refuseAdapterTensors(artifact);
  const { bindings, findings } = bindWeights(unpacked.artifact, blueprint);
  // A matrix that could not be unpacked is not missing as well.
  const moduleOf = ({ tensor }: Finding): string | undefined => tensor?.replace(/\.[^.]*$/, '');
  const reported = new Set(unpacked.findings.map(moduleOf));
  const unbound = findings.filter((finding) => !reported.has(moduleOf(finding)));
  const surplus = findSurplusLayers(artifact, blueprint, bindings);
  return { ...blueprint, bindings, findings: [...unpacked.findings, ...unbound, ...surplus] };
}

async function readSettings(artifact: Artifact): Promise<Blueprint> {
  switch (artifact.format) {
    case 'safetensors':
      return readHfSettings(artifact);
    case 'gguf':
      return readGgufSettings(artifact);
    case 'rdrr':
      return readRdrrSettings(artifact);
  }
}

/** Settings with too few layers give a model that loads, and is cut short. */
function findSurplusLayers(
  { tensors }: Artifact,
  { spec, layout }: Blueprint,
  bindings: Map<string, Binding>,
): Finding[] {
  const first = [...bindings.values()].find((binding) => binding.layout.layer === 0)?.stored.name;
  const next = first?.replace('.0.', `.${spec.layerCount + (layout.checkpoint.spareLayers ?? 0)}.`);
  if (next === undefined || !tensors.has(next)) return [];
  const message = `The settings give ${spec.layerCount} layers, but the files hold more, such as ${next}. Check that they belong together.`;
  return [{ code: 'shape-mismatch', severity: 'error', message, tensor: next }];
}

export function refuseDamage(name: string, findings: readonly Finding[]): void {
  const errors = errorsIn(findings);
  if (errors.length === 0) return;
  const codes = listSome([...new Set(errors.map((finding) => finding.code))]);
  const rest = errors.length > 1 ? ` Run "faultline check" on it for ${errors.length - 1} more.` : '';
  throw new FaultlineError('damaged-artifact', `${name} is damaged (${codes}). ${errors[0].message}${rest}`, {
    findings: errors,
  });
}
