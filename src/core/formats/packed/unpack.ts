import { FaultlineError } from '../../errors.ts';
import { onceFor } from '../../once.ts';
import { count } from '../../wording.ts';
import type { Artifact, SafetensorsArtifact } from '../artifact.ts';
import type { Finding } from '../finding.ts';
import { fieldsOf, isRecord, type JsonObject } from '../json.ts';
import { readOptionalJson } from '../read-json.ts';
import { compressedTensorsReader, fp8Reader } from './compressed-tensors.ts';
import { packedTensor } from './dequantize.ts';
import { autoRoundReader, awqReader, gptqReader } from './gptq.ts';
import { mlxReader } from './mlx.ts';
import { PackedModule, unsupportedPacking, type Flaw, type ModuleReader } from './stated.ts';

/** By `quant_method`. */
const READERS = new Map<unknown, (config: JsonObject) => ModuleReader>([
  ['gptq', gptqReader],
  ['awq', awqReader],
  ['auto-round', autoRoundReader],
  ['compressed-tensors', compressedTensorsReader],
  ['fp8', fp8Reader],
]);

/** Of activations and of the KV cache. They are no weights. */
const RUN_TIME_SCALE = /\.(input|input_global|output|activation|q|k|v|kv|prob)_(scale|zero_point)$/;

const PACKING_KEYS = ['quantization', 'quantization_config'] as const;

interface Unpacked<Of extends Artifact = Artifact> {
  /** With each packed matrix as one tensor, NAME.weight, and a config that says nothing of packing. */
  artifact: Of;
  /** Those with the pattern `packing` leave a model that can be run as its files state it. */
  findings: Finding[];
}

const known = new WeakMap<Artifact, Promise<Unpacked>>();

/** Throws `unsupported-setting` for a packing that we cannot read. */
export async function unpack<Of extends Artifact>(artifact: Of): Promise<Unpacked<Of>> {
  if (artifact.format !== 'safetensors' || !artifact.config) return { artifact, findings: [] };
  const { config } = artifact;
  return onceFor(known, artifact, () => unpackCheckpoint(artifact, config)) as Promise<Unpacked<Of>>;
}

async function unpackCheckpoint(artifact: SafetensorsArtifact, config: JsonObject): Promise<Unpacked> {
  const read = await chooseReader(artifact, config);
  if (!read) return { artifact, findings: [] };
  const tensors = new Map(artifact.tensors);
  const flaws: Flaw[] = [];
  const findings: Finding[] = [];
  for (const name of new Set([...tensors.keys()].map((tensor) => tensor.replace(/\.[^.]*$/, '')))) {
    const module = new PackedModule(name, artifact.tensors);
    try {
      const packing = await read(module);
      if (!packing) continue;
      for (const part of module.used) tensors.delete(part);
      tensors.set(`${name}.weight`, packedTensor(packing));
      flaws.push(...module.flaws);
    } catch (error) {
      findings.push(asDamage(error));
    }
  }
  for (const name of tensors.keys()) if (RUN_TIME_SCALE.test(name)) tensors.delete(name);
  const byProblem = [...Map.groupBy(flaws, ({ problem }) => problem).values()];
  return {
    artifact: { ...artifact, tensors, config: withoutPacking(config), isMlx: artifact.isMlx || isMlxConfig(config) },
    findings: [...findings, ...byProblem.map(describeFlaws)],
  };
}

/** The settings of its quantization, which a multimodal model may keep with those of its text model. */
export function statedPacking(config: JsonObject): unknown {
  const places = [config, fieldsOf(config.text_config)];
  return PACKING_KEYS.flatMap((key) => places.map((place) => place[key])).find(Boolean);
}

/** MLX alone names no method. */
export function isMlxConfig(config: JsonObject): boolean {
  const stated = statedPacking(config);
  return isRecord(stated) && stated.quant_method === undefined && 'bits' in stated && 'group_size' in stated;
}

async function chooseReader(
  { folder, tensors }: SafetensorsArtifact,
  config: JsonObject,
): Promise<ModuleReader | null> {
  const stated = statedPacking(config);
  const hasGptqTensors = (): boolean => [...tensors.keys()].some((name) => name.endsWith('.qweight'));
  if (!stated) {
    // AutoGPTQ kept its settings in a file of their own.
    const apart = hasGptqTensors() ? await readOptionalJson(folder, 'quantize_config.json') : null;
    return apart && gptqReader(apart);
  }
  const settings = fieldsOf(stated);
  if (isMlxConfig(config)) return hasGptqTensors() ? gptqReader(settings) : mlxReader(settings, tensors);
  // gpt-oss's own form is its family's to read.
  if (settings.quant_method === 'mxfp4') return null;
  const reader = READERS.get(settings.quant_method);
  if (reader) return reader(settings);
  throw unsupportedPacking(
    `the quant_method of their quantization_config is ${JSON.stringify(settings.quant_method ?? null)}`,
  );
}

function withoutPacking(config: JsonObject): JsonObject {
  const kept = Object.entries(config).filter(([key]) => !PACKING_KEYS.some((packing) => packing === key));
  const text = config.text_config;
  return { ...Object.fromEntries(kept), ...(isRecord(text) && { text_config: withoutPacking(text) }) };
}

function asDamage(error: unknown): Finding {
  if (!(error instanceof FaultlineError)) throw error;
  const { code, message, details } = error;
  if (code !== 'shape-mismatch' && code !== 'missing-tensor') throw error;
  return {
    code,
    severity: 'error',
    message,
    file: details.file as string | undefined,
    tensor: details.tensor as string,
  };
}

function describeFlaws([{ code, tensor, problem, remedy }, ...others]: Flaw[]): Finding {
  const spread = others.length > 0 ? ` The same holds for ${count(others.length, 'other tensor')}.` : '';
  const message = `${tensor.name} ${problem}.${spread} ${remedy}`;
  return { code, severity: 'error', message, file: tensor.spans[0]?.file, tensor: tensor.name, pattern: 'packing' };
}
