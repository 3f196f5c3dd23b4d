// What lies at an output, and which of its files a conversion may replace.
import { lstat, readdir, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { CleanResult, TargetFormat } from '../../core/convert/conversion.ts';
import { reportedFiles } from '../../core/convert/report.ts';
import { FaultlineError } from '../../core/errors.ts';
import { readStart } from '../../core/formats/byte-source.ts';
import { looksLikeGguf } from '../../core/formats/gguf/header.ts';
import { fieldsOf } from '../../core/formats/json.ts';
import { isRdrrShardName, MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import { readOptionalJson } from '../../core/formats/read-json.ts';
import { listSome } from '../../core/wording.ts';
import { diskFolder, fileSource } from '../files/disk.ts';
import { typedPath } from '../files/typed-path.ts';
import { settleInterrupted } from './draft.ts';
import { alreadyRunning, openJournal, readJournal } from './journal.ts';
import { isModelFile, keystoneName, outputPath, reportName, type Output } from './output-names.ts';

export function outputAt(typed: string, format: TargetFormat): Output {
  const path = typedPath(typed);
  return format === 'gguf' ? { folder: dirname(path), file: basename(path) } : { folder: path };
}

/** The names of the files of the model at the output, whoever converted it. Shards count without their manifest too. */
async function earlierFiles(output: Output): Promise<string[]> {
  if (output.file) {
    const source = await fileSource(outputPath(output)).catch(() => null);
    return source && looksLikeGguf(await readStart(source, 4)) ? [output.file] : [];
  }
  const readIfIntact = (name: string): Promise<Record<string, unknown> | null> =>
    readOptionalJson(diskFolder(output.folder), name).catch(() => null);
  const [manifest, report] = [await readIfIntact(MANIFEST_FILE), await readIfIntact(reportName(output))];
  const present = await readdir(output.folder).catch((): string[] => []);
  const named: unknown[] = [...present.filter(isRdrrShardName), ...reportedFiles(report ?? {}).map(({ name }) => name)];
  if (Array.isArray(manifest?.shards)) {
    const tokenizer = fieldsOf(manifest.tokenizer);
    named.push(MANIFEST_FILE, manifest.tensorsFile, tokenizer.file, tokenizer.sentencepieceModel);
    // Doppler copies this one without naming it.
    if (!report) named.push('tokenizer.model');
  }
  return present.filter((name) => named.includes(name) && isModelFile(output, name));
}

/** Refuses an output that holds an earlier conversion, unless it may be overwritten and is not being written. */
export async function requireReplaceable(output: Output, overwrite: boolean): Promise<void> {
  const path = outputPath(output);
  const stats = await stat(path).catch(() => null);
  if (stats && stats.isDirectory() === Boolean(output.file)) {
    const problem = output.file ? 'is a folder, and a GGUF is one file' : 'is a file, and RDRR is a folder';
    throw new FaultlineError('output-exists', `${path} ${problem}. Give another path.`);
  }
  if ((await openJournal(output))?.isRunning) throw alreadyRunning(output);
  if (overwrite) return;

  // The window shows `problem` alone, and has buttons for the remedies.
  const refusal = (code: string, problem: string, remedy: string, canClean = false): FaultlineError =>
    new FaultlineError(code, `${problem} ${remedy}`, { path, problem, canOverwrite: true, canClean });
  if (await readJournal(output)) {
    const remedy = 'Replace it with --overwrite, or remove its files with --clean.';
    throw refusal('interrupted-conversion', `${path} holds an interrupted conversion.`, remedy, true);
  }
  const earlier = await earlierFiles(output);
  const remedy = 'Give another path, or replace it with --overwrite.';
  if (earlier.includes(keystoneName(output))) throw refusal('output-exists', `${path} already holds a model.`, remedy);
  if (earlier.length === 0) return;
  const problem = `${path} holds a model with no manifest, from a download or an interrupted conversion.`;
  throw refusal('interrupted-conversion', problem, remedy);
}

/** The earlier model's files. Any other file that has a planned name is the user's, and stops the conversion. */
export async function filesToReplace(output: Output, planned: readonly string[]): Promise<string[]> {
  const earlier = await earlierFiles(output);
  const foreign: string[] = [];
  for (const name of planned.filter((each) => !earlier.includes(each))) {
    if (await lstat(join(output.folder, name)).catch(() => null)) foreign.push(name);
  }
  if (foreign.length === 0) return earlier;
  const message = `${output.folder} holds ${listSome(foreign)}, which no conversion wrote. Move it away, or give another path.`;
  throw new FaultlineError('output-exists', message, { files: foreign });
}

/** Removes what an interrupted conversion left at `path`, and the folder too if that empties it. A whole model stays. */
export async function cleanConversion(path: string): Promise<CleanResult> {
  const isFolder = (await stat(typedPath(path)).catch(() => null))?.isDirectory();
  const output = outputAt(path, isFolder ? 'rdrr' : 'gguf');
  await requireReplaceable(output, true);
  const out = outputPath(output);
  const removed = await settleInterrupted(output);
  if (removed.length === 0) {
    const message = `No journal shows that a conversion to ${out} was interrupted, so nothing was removed.`;
    throw new FaultlineError('nothing-to-clean', message, { path: out });
  }
  if (isFolder) await rmdir(out).catch(() => {});
  return { out, removed };
}
