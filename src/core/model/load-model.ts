import { FaultlineError } from '../errors.ts';
import type { Artifact, ArtifactLocation, StoredTensor } from '../formats/artifact.ts';
import { canDecode, FLOAT_TYPES, isQuantized, unsupportedType } from '../formats/dtypes.ts';
import type { Finding } from '../formats/finding.ts';
import { ggufFileType } from '../formats/gguf/file-type.ts';
import { openArtifact } from '../formats/open-artifact.ts';
import { once } from '../once.ts';
import { listSome } from '../wording.ts';
import type { Blueprint } from './graph/decoder.ts';
import { bindModel, refuseDamage } from './inspect-model.ts';
import type { Model } from './model.ts';
import { inCommonDialect, isOllamaDialect } from './settings/ollama-dialect.ts';
import type { Weight } from './weight.ts';
import { boundWeight, type Binding } from './weights/bind-weights.ts';
import { withValues } from './weights/derived-weight.ts';

/** One shard stands for the model that it belongs to. */
export async function loadModelAt(location: ArtifactLocation): Promise<Model> {
  const artifact = await openArtifact(location);
  if (!artifact.isLooseShard) return loadModel(artifact);
  const index = artifact.format === 'safetensors' ? artifact.indexFile : null;
  const whole = await openArtifact({ folder: artifact.folder, file: index ?? undefined });
  return loadModel(whole.shards.some(({ name }) => name === location.file) ? whole : artifact);
}

/** Reads the settings, and no weight. A damaged artifact is refused. */
export async function loadModel(artifact: Artifact): Promise<Model> {
  const model = await describeModel(artifact);
  for (const { stored } of model.weights.values()) if (!canDecode(stored.dtype)) throw unsupportedType(stored.dtype);
  return model;
}

/** The same, where some weights may be of a type that cannot be decoded. */
export async function describeModel(opened: Artifact): Promise<Model> {
  const artifact = inCommonDialect(opened);
  const { spec, layout, bindings, findings } = await bindModel(artifact);
  // Runtimes run without a bias that a file has lost, so we do too: a diagnosis then names that as the cause.
  // The same goes for a packing that contradicts its settings.
  const isLostBias = ({ code, tensor = '' }: Finding): boolean => code === 'missing-tensor' && tensor.endsWith('.bias');
  const fatal = findings.filter((finding) => finding.pattern !== 'packing' && !isLostBias(finding));
  refuseDamage(artifact.name, fatal);
  if (artifact.format === 'gguf') refuseUnusedTensors(artifact, { spec, layout }, bindings);

  return {
    name: artifact.name,
    format: artifact.format,
    fileType: artifact.format === 'gguf' ? ggufFileType(artifact) : undefined,
    dialect: isOllamaDialect(opened) ? 'ollama' : undefined,
    spec,
    layout,
    weights: new Map(
      [...bindings].map(([name, binding]) => [name, weightOf(name, binding, artifact.format === 'gguf')]),
    ),
    tokenizer: once(async () => {
      const { loadTokenizer } = await import('./tokenizer/load-tokenizer.ts');
      return loadTokenizer(artifact);
    }),
  };
}

function weightOf(name: string, binding: Binding, isFromGguf: boolean): Weight {
  const { stored } = binding;
  const { shape } = binding.layout;
  if (canDecode(stored.dtype)) {
    if (!isFromGguf || stored.dtype !== 'F8_E4M3') requireRunnable(stored);
    return boundWeight(name, binding);
  }
  const [rows, columns] = shape.length === 1 ? [1, ...shape] : shape;
  return withValues({ name, rows, columns, stored }, () => Promise.reject(unsupportedType(stored.dtype)));
}

function requireRunnable({ dtype }: StoredTensor): void {
  if (!isQuantized(dtype) && !FLOAT_TYPES.includes(dtype)) throw unsupportedType(dtype);
}

/** A GGUF file holds only what its model computes with, so another tensor is a step that we would leave out. */
function refuseUnusedTensors(
  { name, tensors }: Artifact,
  { spec, layout }: Blueprint,
  bindings: Map<string, Binding>,
): void {
  const { spareTensors = [], spareLayers = 0 } = layout.checkpoint;
  // An input_scale is for back ends that round a product's input to eight bits or four.
  const namesOf = ({ stored, factors }: Binding): string[] => [
    stored.name,
    stored.name.replace(/\.weight$/, '.input_scale'),
    ...(factors ? [factors.name] : []),
  ];
  const used = new Set([...spareTensors, ...[...bindings.values()].flatMap(namesOf)]);
  const isInSpareLayer = (tensor: string): boolean => {
    const beyond = Number(/^blk\.(\d+)\./.exec(tensor)?.[1]) - spec.layerCount;
    return beyond >= 0 && beyond < spareLayers;
  };
  const unused = [...tensors.keys()].filter((tensor) => !used.has(tensor) && !isInSpareLayer(tensor));
  if (unused.length === 0) return;
  const message = `${name} holds ${listSome(unused)}, which Faultline does not compute with. You can still check the file, and compare two traces.`;
  throw new FaultlineError('unsupported-setting', message, { file: name, tensors: unused.slice(0, 20) });
}
