// How a verified draft takes the output's place. After every step the output is one whole model, the earlier or the new.
//
// A GGUF needs one rename. A folder cannot be exchanged in one, and may hold the user's own files, so its manifest is
// replaced twice: first by a bridge, which names the new files where they lie in the draft; then, once those have
// been linked in place of the earlier ones, by the real manifest.
import { existsSync } from 'node:fs';
import { copyFile, link, lstat, rename, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fieldsOf } from '../../core/formats/json.ts';
import { readOptionalJson } from '../../core/formats/read-json.ts';
import { diskFolder } from '../files/disk.ts';
import { flush } from '../files/whole-file.ts';
import { alreadyRunning, openJournal, type JournaledFiles } from './journal.ts';
import {
  draftName,
  draftOf,
  journalName,
  keystoneName,
  PARTIAL_SUFFIX,
  reportName,
  type Output,
} from './output-names.ts';

export const BRIDGE_FILE = 'bridge.json';
/** A report's hashes condemn any other model, so none lies at the output while the models change places. */
const EARLIER_REPORT = 'earlier-report.json';

/** The instant at which the output becomes the new model. `settle` does the rest. */
export async function promoteDraft(output: Output): Promise<void> {
  const draft = draftOf(output).folder;
  await moveIfThere(join(output.folder, reportName(output)), join(draft, EARLIER_REPORT));
  await flush(draft);
  await rename(join(draft, output.file ?? BRIDGE_FILE), join(output.folder, keystoneName(output)));
}

/** Settles a conversion whose process has gone, if there is one. */
export async function settleInterrupted(output: Output): Promise<string[]> {
  const journal = await openJournal(output);
  if (journal?.isRunning) throw alreadyRunning(output);
  return journal ? settle(output, journal) : [];
}

/**
 * Ends a conversion, at whatever step it stopped: a draft that was promoted is moved in, and any other is removed.
 * This may itself be interrupted and run again. Returns the names of the files that it removed.
 */
export async function settle(output: Output, journal: JournaledFiles): Promise<string[]> {
  const leftOver = journal.wroteInPlace ? writtenInPlace(output, journal) : await settleDraft(output, journal);
  const removed = await removeFiles(output, leftOver);
  await rmdir(draftOf(output).folder).catch(() => {});
  return [...removed, ...(await removeFiles(output, [journalName(output)]))];
}

function writtenInPlace(output: Output, { files }: JournaledFiles): string[] {
  const drafts = [keystoneName(output), reportName(output), journalName(output)].map((name) => name + PARTIAL_SUFFIX);
  return [...files, ...drafts, reportName(output)];
}

/** Returns the names of what is left to remove. */
async function settleDraft(output: Output, journal: JournaledFiles): Promise<string[]> {
  const draft = draftOf(output).folder;
  if (!(await lstat(draft).catch(() => null))?.isDirectory()) return [];
  await flush(output.folder);
  if (await isBridged(output)) await moveIn(output, journal);

  const report = reportName(output);
  const wasPromoted = !existsSync(join(draft, keystoneName(output)));
  if (!existsSync(join(output.folder, report))) {
    await moveIfThere(join(draft, wasPromoted ? report : EARLIER_REPORT), join(output.folder, report));
  }
  // The reports go first: without its keystone, a draft would pass for one that was promoted.
  return [report, EARLIER_REPORT, BRIDGE_FILE, ...journal.files].map((name) => `${draftName(output)}/${name}`);
}

async function isBridged(output: Output): Promise<boolean> {
  if (output.file) return false;
  const manifest = await readOptionalJson(diskFolder(output.folder), keystoneName(output)).catch(() => null);
  return fieldsOf(manifest?.weightsRef).artifactRoot === draftName(output);
}

async function moveIn(output: Output, { files, replaces }: JournaledFiles): Promise<void> {
  const draft = draftOf(output).folder;
  const manifest = keystoneName(output);
  const isData = (name: string): boolean => name !== manifest;
  await removeFiles(output, [...replaces, ...files].filter(isData));
  for (const name of files.filter(isData)) {
    const [from, to] = [join(draft, name), join(output.folder, name)];
    // FAT and some network drives have no hard links.
    await link(from, to).catch(() => copyFile(from, to).then(() => flush(to)));
  }
  await flush(output.folder);
  await rename(join(draft, manifest), join(output.folder, manifest));
  await flush(output.folder);
}

async function moveIfThere(from: string, to: string): Promise<void> {
  if (existsSync(from)) await rename(from, to);
}

/** Returns the names of those that were there. */
async function removeFiles({ folder }: Output, names: readonly string[]): Promise<string[]> {
  const present = names.filter((name) => existsSync(join(folder, name)));
  for (const name of present) await rm(join(folder, name), { force: true });
  return present;
}
