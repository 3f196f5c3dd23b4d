// A conversion report: Doppler's, or ours, which has the same outline and adds hashes and each tensor's error.
import { artifactBytes, type Artifact, type ArtifactFormat } from '../formats/artifact.ts';
import { hasErrors } from '../formats/finding.ts';
import { fieldsOf, isRecord } from '../formats/json.ts';
import { isCount } from '../formats/shape.ts';
import { worstOf, type WeightError } from '../integrity/compare/compare-matrix.ts';

export interface WrittenFile {
  name: string;
  size: number;
  sha256: string;
}

export interface ConvertedTensor {
  name: string;
  dtype: string;
  shape: number[];
  /** The relative RMS error against the source, and how much the type explains. */
  error: number;
  allowance: number;
}

interface ConversionReport {
  schemaVersion: 1;
  suite: 'convert';
  command: 'convert';
  source: 'faultline';
  modelId: string;
  /** ISO 8601. */
  timestamp: string;
  result: { format: ArtifactFormat; type: string; shardCount: number; tensorCount: number; totalSize: number };
  files: WrittenFile[];
  tensors: ConvertedTensor[];
}

const CONTRACTS = ['executionContractArtifact', 'layerPatternContractArtifact', 'requiredInferenceFieldsArtifact'];

const isText = (value: unknown): boolean => typeof value === 'string' && value.trim() !== '';
const isAbsent = (value: unknown): boolean => value === null || value === undefined;

/** Why this is no valid report, or null if it is one. */
export function reportFlaw(report: Record<string, unknown>): string | null {
  if (report.schemaVersion !== 1) return 'its schemaVersion is not 1';
  if (report.suite !== 'convert' || report.command !== 'convert') return 'it is not the report of a conversion';
  if (report.source !== 'doppler' && report.source !== 'faultline') return 'neither Doppler nor Faultline wrote it';
  if (!isText(report.modelId) || !isText(report.timestamp)) return 'it lacks a modelId or a timestamp';
  const { result, manifest } = report;
  if (!isRecord(result)) return 'it has no result';
  const wrongField =
    ['shardCount', 'tensorCount', 'totalSize'].find((key) => !isAbsent(result[key]) && !isCount(result[key])) ??
    ['modelType', 'outputDir'].find((key) => !isAbsent(result[key]) && typeof result[key] !== 'string');
  if (wrongField) return `its result.${wrongField} has the wrong type`;
  if (!isAbsent(manifest) && !isRecord(manifest)) return 'its manifest has the wrong type';
  const wrongContract = CONTRACTS.find((key) => !isAbsent(report[key]) && !isRecord(report[key]));
  if (wrongContract) return `its ${wrongContract} has the wrong type`;
  return report.source === 'faultline' && reportedFiles(report).length === 0 ? 'it lists no hashed files' : null;
}

/** How a valid report shows itself to be of another artifact, or null if it does not. */
export function reportDisagreement(report: Record<string, unknown>, artifact: Artifact): string | null {
  const result = fieldsOf(report.result);
  const format = report.source === 'doppler' ? 'rdrr' : result.format;
  const manifest = artifact.format === 'rdrr' ? artifact.manifest : null;
  // Damage hides shards and tensors, and is no sign that the report is wrong.
  const isWhole = !artifact.isLooseShard && !hasErrors(artifact.findings);
  const facts: [name: string, stated: unknown, actual: unknown][] = [
    ['format', format, artifact.format],
    ['modelId', report.modelId, manifest?.modelId],
    ['shardCount', result.shardCount, isWhole ? artifact.shards.length : null],
    ['tensorCount', result.tensorCount, isWhole ? artifact.tensors.size : null],
    ['totalSize', result.totalSize, isWhole ? artifactBytes(artifact) : null],
  ];
  const wrong = facts.find(([, stated, actual]) => !isAbsent(stated) && !isAbsent(actual) && stated !== actual);
  return wrong ? `its ${wrong[0]} is ${wrong[1]}, and the artifact's is ${wrong[2]}` : null;
}

export function reportedFiles(report: Record<string, unknown>): WrittenFile[] {
  const isWrittenFile = (file: unknown): file is WrittenFile =>
    isRecord(file) && isText(file.name) && isCount(file.size) && /^[0-9a-f]{64}$/.test(String(file.sha256));
  return Array.isArray(report.files) && report.files.every(isWrittenFile) ? report.files : [];
}

/** Doppler's own checks that failed. They leave a report valid. */
export function failedContracts(report: Record<string, unknown>): string[] {
  return CONTRACTS.filter((key) => isRecord(report[key]) && report[key].ok === false);
}

/** `output` is what was written, as it was read back. */
export function buildConversionReport(
  { modelId, type }: { modelId: string; type: string },
  output: Artifact,
  files: WrittenFile[],
  weights: readonly WeightError[],
): ConversionReport {
  const byTensor = Map.groupBy(weights, ({ tensor }) => tensor);
  const tensors = [...output.tensors.values()].flatMap(({ name, dtype, shape }) => {
    const worst = worstOf(byTensor.get(name));
    return worst ? [{ name, dtype, shape, error: worst.error, allowance: worst.allowance }] : [];
  });
  return {
    schemaVersion: 1,
    suite: 'convert',
    command: 'convert',
    source: 'faultline',
    modelId,
    timestamp: new Date().toISOString(),
    result: {
      format: output.format,
      type,
      shardCount: output.shards.length,
      tensorCount: output.tensors.size,
      totalSize: artifactBytes(output),
    },
    files,
    tensors,
  };
}
