// The hashes that lie about a model on disk, apart from its manifest and its conversion report.
import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Artifact } from '../../core/formats/artifact.ts';
import { readStart } from '../../core/formats/byte-source.ts';
import { listTopLevel } from '../../core/formats/file-names.ts';
import { decodeText, readText } from '../../core/formats/text.ts';
import { attributeChecksums, type Attribution, type ChecksumFile } from '../../core/integrity/attribute-checksums.ts';
import { isChecksumFile, parseChecksumFile } from '../../core/integrity/checksum-files.ts';
import { blobAlgorithm, type ExpectedHash } from '../../core/integrity/hashes.ts';
import { filesOf } from '../../core/integrity/watch-files.ts';
import { blobName } from '../files/blob-name.ts';
import { fileSource, pathOnDisk } from '../files/disk.ts';
import { canHash } from './hashers.ts';

const LARGEST_CHECKSUM_FILE = 16 * 2 ** 20;

/** Null unless the path is that of a checksum file, by its name or by what it holds. */
export async function readGivenChecksums(path: string): Promise<ChecksumFile | null> {
  const name = basename(path);
  const source = await (isChecksumFile(name) ? fileSource(path) : fileSource(path).catch(() => null));
  if (!source || source.size > LARGEST_CHECKSUM_FILE) return null;
  if (!isChecksumFile(name) && parseChecksumFile(name, decodeText(await readStart(source))).length === 0) return null;
  return { name, text: await readText(source), isGiven: true };
}

/** Adds each checksum file that could not be used to `skipped`. */
export async function findExpectedHashes(
  artifact: Artifact,
  given: ChecksumFile[],
  skipped: string[],
): Promise<Attribution> {
  const files = (await filesOf(artifact)).map(({ name }) => name);
  const { hashes, findings } = await fromChecksumFiles(artifact, files, given, skipped);
  for (const file of files) {
    const path = await pathOnDisk(artifact.folder, file);
    const hash = (await fromBlobName(file, path)) ?? (await fromDownloadRecord(file, path));
    if (hash) hashes.push(hash);
  }
  return { hashes, findings };
}

async function fromChecksumFiles(
  artifact: Artifact,
  files: string[],
  given: ChecksumFile[],
  skipped: string[],
): Promise<Attribution> {
  const present = await listTopLevel(artifact.folder);
  const shards = artifact.shards.filter(({ source }) => source).map(({ name }) => name);
  const nested = (await artifact.folder.list()).filter((path) => path.includes('/'));
  const lists = [...given];
  for (const name of present.filter(isChecksumFile)) {
    const source = await artifact.folder.open(name);
    const text = source && source.size <= LARGEST_CHECKSUM_FILE ? await readText(source) : '';
    if (!given.some((list) => list.name === name && list.text === text)) lists.push({ name, text });
  }
  const attributions: Attribution[] = [];
  for (const list of lists) {
    const attribution = attributeChecksums(list, { shards, files, present, nested }, canHash);
    if (attribution.hashes.length === 0) skipped.push(`${list.name}: Faultline found no hash of these files in it.`);
    attributions.push(attribution);
  }
  return {
    hashes: attributions.flatMap(({ hashes }) => hashes),
    findings: attributions.flatMap(({ findings }) => findings),
  };
}

function repositoryHash(file: string, digest: string, origin: string): ExpectedHash | null {
  const algorithm = blobAlgorithm(digest);
  return algorithm && { file, digest, algorithms: [algorithm], origin };
}

/** The Hugging Face cache, and Ollama's store, name each file by its hash. */
async function fromBlobName(file: string, path: string): Promise<ExpectedHash | null> {
  return repositoryHash(file, (await blobName(path)) ?? '', "the cache's file name");
}

/** A download to a folder of the user's leaves three lines: the commit, the hash, and the time in seconds. */
async function fromDownloadRecord(file: string, path: string): Promise<ExpectedHash | null> {
  const record = join(dirname(path), '.cache', 'huggingface', 'download', `${basename(path)}.metadata`);
  const [, digest = '', seconds] = (await readFile(record, 'utf8').catch(() => '')).split(/\r?\n/);
  const hash = repositoryHash(file, digest.trim(), 'the download record');
  return hash && { ...hash, mayBeStale: (await stat(path)).mtimeMs / 1000 > Number(seconds) + 1 };
}
