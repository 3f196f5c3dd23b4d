// A conversion's steps on disk: journal, draft, comparison, report, check, and the draft's taking the output's place.
// Nothing that was at the output is touched before the last of these.
import { existsSync } from 'node:fs';
import { mkdir, rmdir } from 'node:fs/promises';
import type { ConvertResult, TargetType } from '../../core/convert/conversion.ts';
import { writeGguf } from '../../core/convert/gguf/plan.ts';
import { writeWhole } from '../../core/convert/output-sink.ts';
import type { ConversionPlan } from '../../core/convert/plan-conversion.ts';
import { plannedBytes } from '../../core/convert/plan.ts';
import { manifestOverSubfolder, writeRdrr } from '../../core/convert/rdrr/write.ts';
import { buildConversionReport, type WrittenFile } from '../../core/convert/report.ts';
import { describeError, FaultlineError } from '../../core/errors.ts';
import { errorsIn, type Finding } from '../../core/formats/finding.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { compareModels } from '../../core/integrity/compare-models.ts';
import { loadModel } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import { advance, type Task } from '../../core/task.ts';
import { formatBytes } from '../../core/wording.ts';
import { diskFolder } from '../files/disk.ts';
import { freeBytes } from '../files/free-space.ts';
import { makeFolder } from '../files/make-folder.ts';
import { unwritable } from '../files/whole-file.ts';
import { checkArtifact } from '../integrity/check-artifact.ts';
import { createHasher } from '../integrity/hashers.ts';
import { DiskSink } from './disk-sink.ts';
import { BRIDGE_FILE, promoteDraft, settle, settleInterrupted } from './draft.ts';
import { createJournal, startHeartbeat, type JournaledFiles } from './journal.ts';
import { filesToReplace, requireReplaceable } from './output-files.ts';
import { draftName, draftOf, keystoneName, outputPath, reportName, type Output } from './output-names.ts';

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

const NO_ROOM_REMEDY =
  'Make room, or give another path. A model that is there stays until the new one is verified, so both must fit.';

export async function writeOutput(conversion: Conversion, task: Task): Promise<Written> {
  const { plan, output, overwrite, sourcePath } = conversion;
  const isNewFolder = !existsSync(output.folder);
  try {
    await requireReplaceable(output, overwrite);
    await settleInterrupted(output);
    const files = [
      keystoneName(output),
      ...(plan.format === 'rdrr' ? [...plan.shardNames, ...plan.tokenizerFiles.keys()] : []),
    ];
    const journal = { files, replaces: await filesToReplace(output, [...files, draftName(output)]) };
    makeFolder(output.folder);
    await requireRoom(output, outputBytes(plan));
    createJournal(output, sourcePath, journal);
    return await writeUnderJournal(conversion, journal, task);
  } catch (error) {
    if (isNewFolder) await rmdir(output.folder).catch(() => {});
    throw explainFailure(error, output);
  }
}

async function writeUnderJournal(conversion: Conversion, journal: JournaledFiles, task: Task): Promise<Written> {
  const { plan, output } = conversion;
  const total = outputBytes(plan);
  let done = 0;
  const sink = new DiskSink(draftOf(output).folder, (bytes) => {
    done = Math.min(total, done + bytes);
    advance(task, { label: `Writing ${conversion.modelId}`, done, total, unit: 'bytes' });
  });
  const stopHeartbeat = startHeartbeat(output);
  try {
    await mkdir(draftOf(output).folder);
    const written = await writeDraft(conversion, sink, task);
    await requireNothingNew(output, journal);
    task.signal?.throwIfAborted();
    await promoteDraft(output);
    await settle(output, journal);
    return written;
  } catch (error) {
    await sink.release();
    // What cannot be tidied now stays in the journal, for the next conversion or cleaning.
    await settle(output, journal).catch(() => {});
    throw error;
  } finally {
    await stopHeartbeat();
  }
}

/** A conversion can take an hour. What was put at the output meanwhile is not what the user asked to replace. */
async function requireNothingNew(output: Output, { files, replaces }: JournaledFiles): Promise<void> {
  const added = (await filesToReplace(output, files)).find((name) => !replaces.includes(name));
  if (added === undefined) return;
  const message = `${added} was put in ${output.folder} during the conversion. Move it away, or give another path.`;
  throw new FaultlineError('output-exists', message, { files: [added] });
}

function outputBytes(plan: ConversionPlan): number {
  const headerBytes = plan.format === 'gguf' ? plan.header.length : 0;
  return plan.tensors.reduce((sum, tensor) => sum + plannedBytes(tensor), headerBytes);
}

async function requireRoom(output: Output, needed: number): Promise<void> {
  const free = await freeBytes(output.folder);
  if (free >= needed) return;
  const sizes = `${outputPath(output)} needs ${formatBytes(needed)}, but its disk has ${formatBytes(free)} free`;
  throw new FaultlineError('disk-full', `${sizes}. ${NO_ROOM_REMEDY}`, { needed, free });
}

async function writeDraft(conversion: Conversion, sink: DiskSink, task: Task): Promise<Written> {
  const { model, output } = conversion;
  const files = await writeWeights(conversion, sink);
  const draft = draftOf(output);
  const artifact = await openArtifact({ folder: diskFolder(draft.folder), file: draft.file });
  requireIntact(artifact.findings);
  const comparison = await compareModels(await loadModel(artifact), model, task);
  requireIntact(comparison.findings);
  const report = buildConversionReport(conversion, artifact, files, comparison.weights);
  await writeWhole(sink, reportName(output), jsonBytes(report));

  const check = await checkArtifact(artifact, { output: draft, journal: null }, task);
  requireIntact(check.findings);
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

async function writeWeights({ plan, output }: Conversion, sink: DiskSink): Promise<WrittenFile[]> {
  if (plan.format === 'rdrr') {
    const { files, manifest } = await writeRdrr(plan, sink, createHasher);
    await writeWhole(sink, BRIDGE_FILE, jsonBytes(manifestOverSubfolder(manifest, draftName(output))));
    return [...files, await writeWhole(sink, keystoneName(output), jsonBytes(manifest))];
  }
  const file = await sink.create(keystoneName(output));
  await writeGguf(plan, file);
  return [await file.close()];
}

function jsonBytes(value: unknown): Uint8Array {
  return new TextEncoder().encode(`${JSON.stringify(value, null, 2)}\n`);
}

function requireIntact(findings: readonly Finding[]): void {
  const errors = errorsIn(findings);
  if (errors.length === 0) return;
  throw new FaultlineError('conversion-failed', `The output is wrong when read back. ${errors[0].message}`, {
    findings: errors,
  });
}

function explainFailure(error: unknown, output: Output): unknown {
  const path = outputPath(output);
  if (describeError(error).code === 'cancelled') {
    return new FaultlineError('cancelled', `Cancelled. Nothing at ${path} was replaced.`, { path });
  }
  if (!(error instanceof Error) || !('syscall' in error)) return error;
  const { code = '' } = error as NodeJS.ErrnoException;
  if (!['ENOSPC', 'EDQUOT', 'EFBIG'].includes(code)) return unwritable(path, error as NodeJS.ErrnoException);
  return new FaultlineError('disk-full', `The disk has no room for ${path} (${code}). ${NO_ROOM_REMEDY}`, { path });
}
