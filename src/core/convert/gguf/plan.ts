import type { Artifact, GgufArtifact } from '../../formats/artifact.ts';
import { memoryFolder } from '../../formats/byte-source.ts';
import type { Model } from '../../model/model.ts';
import type { FileSink } from '../output-sink.ts';
import { encodeTensor, plannedBytes, previewTensors, type ConversionSettings, type PlannedTensor } from '../plan.ts';
import { paddingAfter, writeGgufHeader, type GgufMetadata } from './header.ts';
import { ggufSettings } from './settings.ts';
import { planGgufTensors } from './tensors.ts';
import { ggufVocabulary } from './vocabulary.ts';

/** llama.cpp's numbers for "mostly this type". */
const FILE_TYPES = { F16: 1, Q8_0: 7 };
const QUANTIZATION_VERSION = 2;

export interface GgufPlan {
  format: 'gguf';
  tensors: PlannedTensor[];
  header: Uint8Array;
  preview: GgufArtifact;
}

export async function planGguf(source: Artifact, model: Model, settings: ConversionSettings): Promise<GgufPlan> {
  const tensors = planGgufTensors(model, settings);
  const metadata: GgufMetadata = new Map([
    ['general.architecture', ['string', model.spec.family]],
    ['general.name', ['string', source.name]],
    ['general.file_type', ['u32', settings.type === 'Q8_0' ? FILE_TYPES.Q8_0 : FILE_TYPES.F16]],
    ['general.quantization_version', ['u32', QUANTIZATION_VERSION]],
    ...ggufSettings(model.spec),
    ...(await ggufVocabulary(source.folder, model)),
  ]);
  const preview: GgufArtifact = {
    format: 'gguf',
    name: settings.modelId,
    folder: memoryFolder(settings.modelId, new Map()),
    metadata: new Map([...metadata].map(([key, [, value]]) => [key, value])),
    tensors: previewTensors(tensors),
    shards: [],
    isLooseShard: false,
    findings: [],
  };
  return { format: 'gguf', tensors, header: writeGgufHeader(metadata, tensors), preview };
}

export async function writeGguf({ header, tensors }: GgufPlan, file: FileSink): Promise<void> {
  await file.write(header);
  for (const tensor of tensors) {
    for await (const bytes of encodeTensor(tensor)) await file.write(bytes);
    await file.write(new Uint8Array(paddingAfter(plannedBytes(tensor))));
  }
}
