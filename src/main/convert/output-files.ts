// Which files at an output are a conversion's. Only those are ever replaced or removed.
import { lstat, readdir, rm, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { CleanResult, TargetFormat } from '../../core/convert/conversion.ts';
import { TOKENIZER_FILES } from '../../core/convert/rdrr/plan.ts';
import { reportedFiles } from '../../core/convert/report.ts';
import { FaultlineError } from '../../core/errors.ts';
import { readStart } from '../../core/formats/byte-source.ts';
import { readOptionalJson } from '../../core/formats/companions.ts';
import { looksLikeGguf } from '../../core/formats/gguf/header.ts';
import { isRdrrShardName, MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import { fieldsOf } from '../../core/formats/text.ts';
import { listSome } from '../../core/wording.ts';
import { diskFolder, fileSource } from '../files/disk.ts';
import { readJournal } from './journal.ts';
import { journalName, outputPath, PARTIAL_SUFFIX, reportName, type Output } from './output-names.ts';

export interface ExistingOutput {
  state: 'absent' | 'running' | 'interrupted' | 'finished';
  /** The names of the files that a conversion wrote, the manifest first. */
  owned: string[];
}

export function outputAt(path: string, format: TargetFormat): Output {
  return format === 'gguf'
    ? { folder: dirname(resolve(path)), file: basename(resolve(path)) }
    : { folder: resolve(path) };
}

export async function surveyOutput(output: Output): Promise<ExistingOutput> {
  const stats = await stat(outputPath(output)).catch(() => null);
  if (stats && stats.isDirectory() === Boolean(output.file)) {
    const problem = output.file ? 'is a folder, and a GGUF is one file' : 'is a file, and RDRR is a folder';
    throw new FaultlineError('output-exists', `${outputPath(output)} ${problem}. Give another path.`);
  }
  const present = await readdir(output.folder).catch((): string[] => []);
  const journal = await readJournal(output);
  const { isFinished, files } = await (output.file ? ggufFiles(output, output.file) : rdrrFiles(output, present));
  const records = [reportName(output), journalName(output)].flatMap((name) => [name + PARTIAL_SUFFIX, name]);
  // A journal is only a text file: it cannot make a file ours that no conversion would write.
  const journaled = (journal?.files ?? []).filter((name) =>
    output.file ? name === output.file : isRdrrFileName(name),
  );
  const owned = [...new Set([...files, ...journaled, ...records])].filter((name) => present.includes(name));
  if (journal) return { state: journal.isRunning ? 'running' : 'interrupted', owned };
  if (isFinished) return { state: 'finished', owned };
  return { state: owned.length > 0 ? 'interrupted' : 'absent', owned };
}

interface FoundFiles {
  isFinished: boolean;
  files: string[];
}

async function ggufFiles(output: Output, file: string): Promise<FoundFiles> {
  const source = await fileSource(outputPath(output)).catch(() => null);
  const isFinished = source !== null && looksLikeGguf(await readStart(source, 4));
  return { isFinished, files: [...(isFinished ? [file] : []), file + PARTIAL_SUFFIX] };
}

function isRdrrFileName(name: string): boolean {
  return isRdrrShardName(name) || [MANIFEST_FILE, 'tensors.json', ...TOKENIZER_FILES].includes(name);
}

/** Also those of Doppler's converter, which leaves no journal. */
async function rdrrFiles(output: Output, present: string[]): Promise<FoundFiles> {
  const readIfSound = (name: string): Promise<Record<string, unknown> | null> =>
    readOptionalJson(diskFolder(output.folder), name).catch(() => null);
  const [manifest, report] = [await readIfSound(MANIFEST_FILE), await readIfSound(reportName(output))];
  const isFinished = Array.isArray(manifest?.shards);
  const tokenizer = fieldsOf(manifest?.tokenizer);
  const named = [
    ...(isFinished ? [MANIFEST_FILE, manifest?.tensorsFile, tokenizer.file, tokenizer.sentencepieceModel] : []),
    // Doppler copies this one without naming it.
    ...(isFinished && !report ? ['tokenizer.model'] : []),
    ...reportedFiles(report ?? {}).map(({ name }) => name),
  ];
  const files = [
    ...named.map(String).filter(isRdrrFileName),
    MANIFEST_FILE + PARTIAL_SUFFIX,
    ...present.filter(isRdrrShardName),
  ];
  return { isFinished, files };
}

export function alreadyRunning(output: Output): FaultlineError {
  const path = outputPath(output);
  return new FaultlineError(
    'conversion-running',
    `Another conversion is writing ${path}. Wait for it to end, or stop it.`,
    { path },
  );
}

/** Refuses an output that holds an earlier conversion, unless it may be overwritten and is not being written. */
export function requireReplaceable(output: Output, { state }: ExistingOutput, overwrite: boolean): void {
  const path = outputPath(output);
  if (state === 'running') throw alreadyRunning(output);
  if (overwrite || state === 'absent') return;
  if (state === 'finished') {
    throw new FaultlineError(
      'output-exists',
      `${path} already holds a model. Give another path, or replace it with --overwrite.`,
      { path, canOverwrite: true },
    );
  }
  const remedy = 'Replace it with --overwrite, or remove its files with --clean.';
  throw new FaultlineError('interrupted-conversion', `${path} holds an interrupted conversion. ${remedy}`, { path });
}

export async function requireNoneInTheWay(output: Output, planned: string[], owned: string[]): Promise<void> {
  const foreign: string[] = [];
  for (const name of planned.filter((each) => !owned.includes(each))) {
    if (await lstat(join(output.folder, name)).catch(() => null)) foreign.push(name);
  }
  if (foreign.length === 0) return;
  const message = `${output.folder} holds ${listSome(foreign)}, which no conversion wrote. Move it away, or give another path.`;
  throw new FaultlineError('output-exists', message, { files: foreign });
}

export async function removeFiles(output: Output, names: readonly string[]): Promise<void> {
  for (const name of names) await rm(join(output.folder, name), { force: true });
}

/** Removes what an interrupted conversion left at `path`, and the folder too if that empties it. */
export async function cleanConversion(path: string): Promise<CleanResult> {
  const isFolder = (await stat(path).catch(() => null))?.isDirectory();
  const output = outputAt(path, isFolder ? 'rdrr' : 'gguf');
  const existing = await surveyOutput(output);
  requireReplaceable(output, existing, true);
  const out = outputPath(output);
  if (existing.state !== 'interrupted') {
    const found = existing.state === 'finished' ? 'a finished model' : 'no interrupted conversion';
    throw new FaultlineError('nothing-to-clean', `${out} holds ${found}, so nothing was removed.`, { path: out });
  }
  // The journal is last in the list, so a cleaning that is itself interrupted can be run again.
  await removeFiles(output, existing.owned);
  if (isFolder) await rmdir(out).catch(() => {});
  return { out, removed: existing.owned };
}
