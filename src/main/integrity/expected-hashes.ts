// The hashes that lie about a model on disk, apart from its manifest and its conversion report.
import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Artifact } from '../../core/formats/artifact.ts';
import { listTopLevel } from '../../core/formats/file-names.ts';
import { readText } from '../../core/formats/text.ts';
import { attributeChecksums, type Attribution } from '../../core/integrity/attribute-checksums.ts';
import { isChecksumFile } from '../../core/integrity/checksum-files.ts';
import { blobAlgorithm, type ExpectedHash } from '../../core/integrity/hashes.ts';
import { filesOf } from '../../core/integrity/watch-files.ts';
import { blobName } from '../files/blob-name.ts';
import { pathOnDisk } from '../files/disk.ts';

const LARGEST_CHECKSUM_FILE = 16 * 2 ** 20;

/** Adds each checksum file that could not be used to `skipped`. */
export async function findExpectedHashes(artifact: Artifact, skipped: string[]): Promise<Attribution> {
  const files = (await filesOf(artifact)).map(({ name }) => name);
  const { hashes, findings } = await fromChecksumFiles(artifact, files, skipped);
  for (const file of files) {
    const path = await pathOnDisk(artifact.folder, file);
    const hash = (await fromBlobName(file, path)) ?? (await fromDownloadRecord(file, path));
    if (hash) hashes.push(hash);
  }
  return { hashes, findings };
}

async function fromChecksumFiles(artifact: Artifact, files: string[], skipped: string[]): Promise<Attribution> {
  const present = await listTopLevel(artifact.folder);
  const shards = artifact.shards.filter(({ source }) => source).map(({ name }) => name);
  const attributions: Attribution[] = [];
  for (const name of present.filter(isChecksumFile)) {
    const source = await artifact.folder.open(name);
    const text = source && source.size <= LARGEST_CHECKSUM_FILE ? await readText(source) : '';
    const attribution = attributeChecksums(name, text, { shards, files, present });
    if (attribution.hashes.length === 0) skipped.push(`${name}: Faultline found no hash of these files in it.`);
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
