// The hashes that lie about a model on disk, apart from its manifest and its conversion report.
import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Artifact } from '../../core/formats/artifact.ts';
import { COMPANION_FILES } from '../../core/formats/companions.ts';
import { listTopLevel } from '../../core/formats/file-names.ts';
import { MANIFEST_FILE } from '../../core/formats/rdrr/manifest.ts';
import { readText } from '../../core/formats/text.ts';
import { isChecksumFile, parseChecksumFile } from '../../core/integrity/checksum-files.ts';
import { blobAlgorithm, type ExpectedHash } from '../../core/integrity/hashes.ts';
import { pathOnDisk } from '../files/disk.ts';

const LARGEST_CHECKSUM_FILE = 16 * 2 ** 20;

/** Adds each checksum file that could not be used to `skipped`. */
export async function findExpectedHashes(artifact: Artifact, skipped: string[]): Promise<ExpectedHash[]> {
  const files = await filesOf(artifact);
  const hashes = await fromChecksumFiles(artifact, new Set(files), skipped);
  for (const file of files) {
    const path = await pathOnDisk(artifact.folder, file);
    const hash = (await fromBlobName(file, path)) ?? (await fromDownloadRecord(file, path));
    if (hash) hashes.push(hash);
  }
  return hashes;
}

/** The files that make up this model, of all that its folder may hold. */
async function filesOf(artifact: Artifact): Promise<string[]> {
  const shards = artifact.shards.filter(({ source }) => source).map(({ name }) => name);
  if (artifact.format === 'gguf' || artifact.isLooseShard) return shards;
  const description =
    artifact.format === 'rdrr' ? [MANIFEST_FILE, 'tensors.json'] : ['config.json', artifact.indexFile];
  const others: string[] = [];
  for (const name of [...description, ...COMPANION_FILES]) {
    if (name && (await artifact.folder.open(name))) others.push(name);
  }
  return [...shards, ...others];
}

async function fromChecksumFiles({ folder }: Artifact, files: Set<string>, skipped: string[]): Promise<ExpectedHash[]> {
  const hashes: ExpectedHash[] = [];
  for (const name of (await listTopLevel(folder)).filter(isChecksumFile)) {
    const source = await folder.open(name);
    const listed =
      source && source.size <= LARGEST_CHECKSUM_FILE ? parseChecksumFile(name, await readText(source)) : [];
    if (listed.length === 0) skipped.push(`${name}: it has no line in a form and algorithm that Faultline reads.`);
    const present = new Set(listed.map(({ file }) => file).filter((file) => files.has(file)));
    for (const hash of listed) {
      // A list that was made from another folder names each file with a path, unless it lists a copy in a subfolder too.
      const file = present.size > 0 ? hash.file : basename(hash.file);
      if (files.has(file)) hashes.push({ ...hash, file });
    }
  }
  return hashes;
}

function repositoryHash(file: string, digest: string, origin: string): ExpectedHash | null {
  const algorithm = blobAlgorithm(digest);
  return algorithm && { file, digest, algorithms: [algorithm], origin };
}

/** The Hugging Face cache, and Ollama's store, name each file by its hash. */
async function fromBlobName(file: string, path: string): Promise<ExpectedHash | null> {
  const target = await realpath(path);
  if (basename(dirname(target)) !== 'blobs') return null;
  return repositoryHash(file, basename(target).replace(/^sha256[-:]/, ''), "the cache's file name");
}

/** A download to a folder of the user's leaves three lines: the commit, the hash, and the time in seconds. */
async function fromDownloadRecord(file: string, path: string): Promise<ExpectedHash | null> {
  const record = join(dirname(path), '.cache', 'huggingface', 'download', `${basename(path)}.metadata`);
  const [, digest = '', seconds] = (await readFile(record, 'utf8').catch(() => '')).split(/\r?\n/);
  const hash = repositoryHash(file, digest.trim(), 'the download record');
  return hash && { ...hash, mayBeStale: (await stat(path)).mtimeMs / 1000 > Number(seconds) + 1 };
}
