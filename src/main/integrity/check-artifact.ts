import type { FaultlineError } from '../../core/errors.ts';
import { artifactBytes, type Artifact } from '../../core/formats/artifact.ts';
import { hasErrors } from '../../core/formats/finding.ts';
import type { Packing } from '../../core/formats/packed/packing.ts';
import { openDump } from '../../core/importers/dump/open-dump.ts';
import type { ChecksumFile } from '../../core/integrity/attribute-checksums.ts';
import { checkContents } from '../../core/integrity/check-contents.ts';
import type { CheckEvidence, CheckTask } from '../../core/integrity/check-result.ts';
import { findDeadNorms, storedNorms, type StoredNorm } from '../../core/integrity/norm-findings.ts';
import { findLostScales, packingsOf } from '../../core/integrity/packed/lost-scales.ts';
import { shardStatuses } from '../../core/integrity/shard-status.ts';
import { inspectModel, type ModelInspection } from '../../core/model/inspect-model.ts';
import type { Journal } from '../convert/journal.ts';
import type { Output } from '../convert/output-names.ts';
import { conversionStatus, examineReport, interruption, UNVERIFIED } from './conversion-evidence.ts';
import { diskScanner, threadsFor } from './disk-scanner.ts';
import { findExpectedHashes } from './expected-hashes.ts';

/** What lies around an artifact. */
interface Surroundings {
  output: Output;
  journal: Journal | null;
  /** The path of a report that is kept elsewhere. */
  report?: string;
  /** Those that the user named. */
  checksums?: ChecksumFile[];
}

/** All that can be told from one artifact, without its source. */
export async function checkArtifact(
  artifact: Artifact,
  { output, journal, report, checksums = [] }: Surroundings,
  task: CheckTask,
): Promise<Omit<CheckEvidence, 'path' | 'against'>> {
  const evidence = await examineReport(artifact, output, report);
  const isTrace = await holdsRun(artifact);
  const inspection = isTrace ? null : await inspectBriefly(artifact);
  const skipped = inspection?.skipped
    ? [`Tensor names and shapes against the settings: ${reasonForSkipping(inspection.skipped)}`]
    : [];
  const nearby = await findExpectedHashes(artifact, checksums, skipped);
  const contents = await checkContents(
    artifact,
    [...nearby.hashes, ...evidence.hashes],
    diskScanner(artifact.folder, threadsFor(artifactBytes(artifact), artifact.tensors.size)),
    task,
  );

  const structural = artifact.findings.filter(({ code }) => !journal || code !== 'interrupted-conversion');
  const findings = [
    ...structural,
    ...(inspection?.findings ?? []),
    ...evidence.findings,
    ...contents.findings,
    ...(inspection
      ? [...findDeadNorms(inspection.norms, contents), ...findLostScales(inspection.packings, contents)]
      : []),
    ...nearby.findings,
  ];
  if (journal) findings.unshift(interruption(output, journal));
  if (evidence.isValid === null && !hasErrors(findings) && !artifact.isLooseShard && !isTrace) {
    findings.push(UNVERIFIED);
  }
  const shards = shardStatuses(artifact, findings, contents.hashes);
  task.onShards?.(shards);
  return {
    name: artifact.name,
    format: artifact.format,
    isLooseShard: artifact.isLooseShard,
    notGiven: artifact.notGiven,
    ...(isTrace && { isTrace }),
    findings,
    conversion: conversionStatus(artifact, findings, evidence.isValid, journal !== null),
    shards,
    hashes: contents.hashes,
    unmetHashes: contents.unmetHashes,
    merkleRoots: contents.merkleRoots,
    skipped: [...skipped, ...contents.skipped],
    tensors: contents.tensors,
  };
}

type BriefInspection = Pick<ModelInspection, 'skipped' | 'findings'> & { norms: StoredNorm[]; packings: Packing[] };

/** Only what is needed after the scan: the graph of a model with 100,000 tensors takes as much memory as the scan. */
async function inspectBriefly(artifact: Artifact): Promise<BriefInspection> {
  const inspection = await inspectModel(artifact);
  const { skipped, findings } = inspection;
  return { skipped, findings, norms: storedNorms(inspection), packings: packingsOf(inspection) };
}

/** Whether a diagnosis would take the file for a trace. */
async function holdsRun(artifact: Artifact): Promise<boolean> {
  const { folder, shards, isLooseShard, findings } = artifact;
  if (artifact.format !== 'safetensors' || artifact.indexFile !== null) return false;
  if (shards.length !== 1 || isLooseShard || hasErrors(findings)) return false;
  return (await openDump({ folder, file: shards[0].name })) !== null;
}

function reasonForSkipping({ code, message, details }: FaultlineError): string {
  if (code === 'damaged-artifact') return 'the files are damaged.';
  if (code === 'loose-shard') return 'this is one shard of several.';
  if (details.setting === 'model_type') return 'config.json names no architecture.';
  return code === 'unsupported-architecture'
    ? `Faultline does not know the architecture "${details.architecture}".`
    : message;
}
