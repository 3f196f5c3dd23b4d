import { FaultlineError } from '../../errors.ts';
import type { Artifact, RdrrArtifact } from '../../formats/artifact.ts';
import { memoryFolder, type Folder } from '../../formats/byte-source.ts';
import { COMPANION_FILES } from '../../formats/companions.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import type { Model } from '../../model/model.ts';
import { addedEnds } from '../../model/tokenizer/additions.ts';
import type { Weight } from '../../model/weight.ts';
import { splitWeightName } from '../../model/weights/tensor-names.ts';
import { storedWeight } from '../../model/weights/views.ts';
import { plannedBytes, previewTensors, type ConversionSettings, type PlannedTensor } from '../plan.ts';
import { rdrrSettings } from './settings.ts';

export const DEFAULT_SHARD_BYTES = 64 * 2 ** 20;

/** The source's files that are copied beside the shards. The manifest holds the stop tokens. */
export const TOKENIZER_FILES: readonly string[] = COMPANION_FILES.filter((name) => name !== 'generation_config.json');

export interface RdrrTensor extends PlannedTensor {
  role: 'embedding' | 'lm_head' | 'matmul' | 'norm' | 'other';
  group: string;
}

export interface RdrrPlan {
  format: 'rdrr';
  tensors: RdrrTensor[];
  /** The manifest, without what only the writing can tell: shards, places and hashes. */
  description: Record<string, unknown>;
  tokenizerFiles: Map<string, Uint8Array>;
  shardBytes: number;
  shardNames: string[];
  preview: RdrrArtifact;
}

/** RDRR keeps the source's names, shapes and conventions. */
export async function planRdrr(
  source: Artifact,
  model: Model,
  settings: ConversionSettings,
  shardBytes: number,
): Promise<RdrrPlan> {
  const byTensor = new Map([...model.weights.values()].map((weight) => [weight.stored.name, weight]));
  const tensors = [...byTensor.values()].map((weight) => planTensor(weight, settings));
  const shardCount = Math.ceil(tensors.reduce((sum, tensor) => sum + plannedBytes(tensor), 0) / shardBytes);
  requireWithinLimit('shardCount', shardCount, `The number of shards of ${shardBytes} bytes`);
  const shardNames = Array.from({ length: shardCount }, (_, index) => `shard_${String(index).padStart(5, '0')}.bin`);

  const tokenizerFiles = await readFiles(source.folder, TOKENIZER_FILES);
  const isQuantized = settings.type === 'Q4_K';
  const description = {
    version: 1,
    modelId: settings.modelId,
    modelType: 'transformer',
    quantization: isQuantized ? 'Q4_K_M' : 'F16',
    quantizationInfo: {
      weights: isQuantized ? 'q4k' : 'f16',
      embeddings: 'f16',
      compute: 'f32',
      ...(isQuantized && { layout: 'row' }),
      variantTag: isQuantized ? 'q4k-ehf16-af32' : 'f16-af32',
    },
    ...rdrrSettings(model),
    tokenizer: await describeTokenizer(model, tokenizerFiles),
    metadata: { source: source.name, converter: 'faultline' },
  };
  const preview: RdrrArtifact = {
    format: 'rdrr',
    name: settings.modelId,
    folder: memoryFolder(settings.modelId, tokenizerFiles),
    manifest: description,
    tensors: previewTensors(tensors),
    shards: [],
    isLooseShard: false,
    findings: [],
  };
  return { format: 'rdrr', tensors, description, tokenizerFiles, shardBytes, shardNames, preview };
}

function planTensor({ name: weightName, stored }: Weight, { type, keepWide }: ConversionSettings): RdrrTensor {
  const { layer, module } = splitWeightName(weightName);
  const isMatrix = stored.shape.length > 1;
  const role = roleOf(module, isMatrix);
  const narrowType = role === 'matmul' ? type : 'F16';
  return {
    name: stored.name,
    dtype: isMatrix && !keepWide.has(stored.name) ? narrowType : 'F32',
    shape: stored.shape,
    parts: [storedWeight(stored.name, stored)],
    role,
    group: groupOf(layer, role),
  };
}

function groupOf(layer: number | null, role: RdrrTensor['role']): string {
  if (layer !== null) return `layer.${layer}`;
  return role === 'embedding' ? 'embed' : 'head';
}

function roleOf(module: string, isMatrix: boolean): RdrrTensor['role'] {
  if (module.startsWith('embed_')) return 'embedding';
  if (module === 'lm_head') return 'lm_head';
  if (module.endsWith('_norm')) return 'norm';
  return isMatrix ? 'matmul' : 'other';
}

async function readFiles(folder: Folder, names: readonly string[]): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  for (const name of names) {
    const file = await folder.open(name);
    if (file) files.set(name, await file.read(0, file.size));
  }
  return files;
}

async function describeTokenizer(model: Model, files: Map<string, Uint8Array>): Promise<Record<string, unknown>> {
  const tokenizer = await model.tokenizer();
  if (!files.has('tokenizer.json')) {
    const message = `RDRR bundles a tokenizer.json, and ${model.name} has none. Save its tokenizer with Transformers, and convert again.`;
    throw new FaultlineError('unsupported-tokenizer', message);
  }
  return { type: 'bundled', file: 'tokenizer.json', vocabSize: tokenizer.size, ...addedEnds(tokenizer) };
}
