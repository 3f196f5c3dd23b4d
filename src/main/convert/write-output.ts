// The order of a conversion's steps on disk: journal, weights, comparison, report, manifest, check, and the journal's
// removal. A process that dies anywhere in between leaves the journal, so its output is never taken for complete.
import { stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import type { ConvertResult, TargetType } from '../../core/convert/conversion.ts';
import { writeGguf } from '../../core/convert/gguf/plan.ts';
import { writeWhole, type FileSink } from '../../core/convert/output-sink.ts';
import type { ConversionPlan } from '../../core/convert/plan-conversion.ts';
import { plannedBytes } from '../../core/convert/plan.ts';
import { writeRdrr } from '../../core/convert/rdrr/write.ts';
import { buildReport, type WrittenFile } from '../../core/convert/report.ts';
import { describeError, FaultlineError } from '../../core/errors.ts';
import type { ArtifactLocation } from '../../core/formats/artifact.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import { compareModels } from '../../core/integrity/compare-models.ts';
import { errorsIn, type Finding } from '../../core/integrity/finding.ts';
import { loadModel } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import { advance, type Task } from '../../core/task.ts';
import { formatBytes } from '../../core/wording.ts';
import { diskFolder } from '../files/disk.ts';
import { makeFolder } from '../files/make-folder.ts';
import { unwritable } from '../files/whole-file.ts';
import { checkArtifact } from '../integrity/check-artifact.ts';
import { createHasher } from '../integrity/hashers.ts';
import { DiskSink } from './disk-sink.ts';
import { journalText, startHeartbeat } from './journal.ts';
import {
  alreadyRunning,
  removeFiles,
  requireNoneInTheWay,
  requireReplaceable,
  surveyOutput,
  type ExistingOutput,
} from './output-files.ts';
import { journalName, outputPath, PARTIAL_SUFFIX, reportName, type Output } from './output-names.ts';

export interface Conversion {
  plan: ConversionPlan;
  model: Model;
  sourcePath: string;
  output: Output;
  overwrite: boolean;
  modelId: string;
  type: TargetType;
}

type Written = Pick<ConvertResult, 'conversion' | 'files' | 'tensors' | 'findings'>;

export async function writeOutput(conversion: Conversion, task: Task): Promise<Written> {
  const { plan, output } = conversion;
  const total = plan.tensors.reduce(
    (sum, tensor) => sum + plannedBytes(tensor),
    plan.format === 'gguf' ? plan.header.length : 0,
  );
  let done = 0;
  const sink = new DiskSink(output.folder, (bytes) => {
    done = Math.min(total, done + bytes);
    advance(task, { label: `Writing ${conversion.modelId}`, done, total, unit: 'bytes' });
  });
  let stopHeartbeat: (() => Promise<void>) | undefined;
  try {
    const existing = await requireFreeOutput(conversion, total);
    const journal = await createJournal(output, existing, sink);
    stopHeartbeat = startHeartbeat(output);
    await replaceEarlierFiles(conversion, existing, journal, sink);
    const written = await writeAndVerify(conversion, sink, task);
    await removeFiles(output, [journalName(output)]);
    await sink.syncFolder();
    return written;
  } catch (error) {
    throw explainFailure(error, output);
  } finally {
    await sink.release();
    await stopHeartbeat?.();
  }
}

/** The file that makes the output a model: it gets its name last. */
function keystone({ file }: Output): string {
  return file ?? MANIFEST_FILE;
}

function plannedNames({ plan, output }: Conversion): string[] {
  return [keystone(output), ...(plan.format === 'rdrr' ? [...plan.shardNames, ...plan.tokenizerFiles.keys()] : [])];
}

async function requireFreeOutput(conversion: Conversion, bytes: number): Promise<ExistingOutput> {
  const { output, overwrite } = conversion;
  const existing = await surveyOutput(output);
  requireReplaceable(output, existing, overwrite);
  await requireNoneInTheWay(output, plannedNames(conversion), existing.owned);
  makeFolder(output.folder);
  await requireRoom(output, bytes, existing.owned);
  return existing;
}

/** An earlier journal stays in force until the new one replaces it. */
function draftJournalName(output: Output, { owned }: ExistingOutput): string {
  return journalName(output) + (owned.includes(journalName(output)) ? PARTIAL_SUFFIX : '');
}

/** Of two conversions that start at once, only one can create it. */
async function createJournal(output: Output, existing: ExistingOutput, sink: DiskSink): Promise<FileSink> {
  const staleDrafts = existing.owned.filter((name) => name === journalName(output) + PARTIAL_SUFFIX);
  await removeFiles(output, staleDrafts);
  return sink.create(draftJournalName(output, existing)).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EEXIST' ? alreadyRunning(output) : error;
  });
}

/** The journal lists the earlier conversion's files too, so that they are known as ours until they are gone. */
async function replaceEarlierFiles(
  conversion: Conversion,
  existing: ExistingOutput,
  journal: FileSink,
  sink: DiskSink,
): Promise<void> {
  const { output, sourcePath } = conversion;
  const earlier = existing.owned.filter((name) => !name.startsWith(journalName(output)));
  const files = new Set([...plannedNames(conversion), ...earlier]);
  await journal.write(new TextEncoder().encode(journalText(sourcePath, [...files])));
  await journal.close();
  await sink.publish(draftJournalName(output, existing), journalName(output));
  await removeFiles(output, earlier);
}

async function requireRoom(output: Output, needed: number, replaced: string[]): Promise<void> {
  const disk = await statfs(output.folder).catch(() => null);
  // Some network file systems give no figures.
  if (!disk || disk.blocks === 0) return;
  let free = disk.bavail * disk.bsize;
  for (const name of replaced) free += (await stat(join(output.folder, name)).catch(() => null))?.size ?? 0;
  if (free >= needed) return;
  const sizes = `${outputPath(output)} needs ${formatBytes(needed)}, but its disk has ${formatBytes(free)} free`;
  const message = `${sizes}. Nothing was written: make room, or give another path.`;
  throw new FaultlineError('disk-full', message, { needed, free });
}

async function writeAndVerify(conversion: Conversion, sink: DiskSink, task: Task): Promise<Written> {
  const { plan, model, output } = conversion;
  const [finalName, draftName] = [keystone(output), keystone(output) + PARTIAL_SUFFIX];
  const drafts = await writeWeights(plan, sink, draftName);
  const files = drafts.map((file) => (file.name === draftName ? { ...file, name: finalName } : file));

  const draft = await openArtifact(draftLocation(output, draftName));
  requireSound(draft.findings);
  const comparison = await compareModels(await loadModel(draft), model, task);
  requireSound(comparison.findings);
  const report = buildReport(conversion, draft, files, comparison.weights);
  await writeWhole(sink, reportName(output) + PARTIAL_SUFFIX, jsonBytes(report));
  await sink.publish(reportName(output) + PARTIAL_SUFFIX, reportName(output));
  await sink.publish(draftName, finalName);

  const artifact = await openArtifact({ folder: diskFolder(output.folder), file: output.file });
  const check = await checkArtifact(artifact, { output, journal: null }, task);
  requireSound(check.findings);
  if (!check.conversion.complete) {
    throw new FaultlineError('conversion-failed', 'The output is not complete when read back.');
  }
  return {
    conversion: check.conversion,
    files,
    tensors: report.tensors,
    findings: [...check.findings, ...comparison.findings],
  };
}

async function writeWeights(plan: ConversionPlan, sink: DiskSink, draftName: string): Promise<WrittenFile[]> {
  if (plan.format === 'rdrr') {
    const { files, manifest } = await writeRdrr(plan, sink, createHasher);
    return [...files, await writeWhole(sink, draftName, jsonBytes(manifest))];
  }
  const file = await sink.create(draftName);
  await writeGguf(plan, file);
  return [await file.close()];
}

/** The output as it will be once its keystone has its name. */
function draftLocation(output: Output, draftName: string): ArtifactLocation {
  const folder = diskFolder(output.folder);
  if (output.file) return { folder, file: draftName };
  return { folder: { ...folder, open: (name) => folder.open(name === MANIFEST_FILE ? draftName : name) } };
}

function jsonBytes(value: unknown): Uint8Array {
  return new TextEncoder().encode(`${JSON.stringify(value, null, 2)}\n`);
}

function requireSound(findings: readonly Finding[]): void {
  const errors = errorsIn(findings);
  if (errors.length === 0) return;
  throw new FaultlineError('conversion-failed', `The output is wrong when read back. ${errors[0].message}`, {
    findings: errors,
  });
}

function explainFailure(error: unknown, output: Output): unknown {
  const path = outputPath(output);
  const remedy = 'Run it again with --overwrite, or remove its files with --clean.';
  if (describeError(error).code === 'cancelled') {
    return new FaultlineError('cancelled', `Cancelled, so ${path} is unfinished. ${remedy}`, { path });
  }
  if (!(error instanceof Error) || !('syscall' in error)) return error;
  const { code = '' } = error as NodeJS.ErrnoException;
  if (!['ENOSPC', 'EDQUOT', 'EFBIG'].includes(code)) return unwritable(path, error as NodeJS.ErrnoException);
  return new FaultlineError(
    'disk-full',
    `The disk has no room for ${path} (${code}), so it is unfinished. Make room. ${remedy}`,
    { path, isUnfinished: true },
  );
}
