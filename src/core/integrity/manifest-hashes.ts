// The hashes that an RDRR manifest holds.
import type { RdrrArtifact } from '../formats/artifact.ts';
import { errorFinding } from '../formats/damage.ts';
import { openQuestion, type Finding } from '../formats/finding.ts';
import { isRecord, type JsonObject } from '../formats/json.ts';
import { bareDigest, MANIFEST_FILE } from '../formats/rdrr/manifest.ts';
import { isCount } from '../formats/shape.ts';
import { count } from '../wording.ts';
import { hashBytes, type CreateHasher, type ExpectedHash, type HashAlgorithm } from './hashes.ts';

/** A manifest does not say whether its blake3 is Doppler's or the standard one. */
const ALGORITHMS = new Map<string, HashAlgorithm[]>([
  ['sha256', ['sha256']],
  ['blake3', ['doppler-blake3', 'blake3']],
]);

/** Smaller leaves would take more memory than the tensors that they cover. */
const SMALLEST_LEAF_BYTES = 256;

export interface MerkleRoots {
  leafBytes: number;
  /** Hex, by tensor. */
  roots: Map<string, string>;
}

/** Adds what cannot be verified to `skipped`. */
export function manifestHashes({ manifest, shards }: RdrrArtifact, skipped: string[]): ExpectedHash[] {
  if (!manifest) return [];
  if (isRecord(manifest.groups)) {
    skipped.push(`The hashes of the groups in ${MANIFEST_FILE}; those of the shards cover the same bytes.`);
  }
  if (isRecord(manifest.weightsRef)) skipped.push(`The digests under weightsRef in ${MANIFEST_FILE}.`);
  const { stated, algorithms } = algorithmsOf(manifest);
  if (!algorithms) {
    skipped.push(`The hashes in ${MANIFEST_FILE}: Faultline does not know the algorithm "${stated}".`);
    return [];
  }
  return shards.flatMap(({ name, hash }) =>
    hash ? [{ file: name, digest: hash, algorithms, origin: MANIFEST_FILE }] : [],
  );
}

function algorithmsOf(manifest: JsonObject): { stated: string; algorithms: HashAlgorithm[] | undefined } {
  const stated = String(manifest.hashAlgorithm ?? 'sha256');
  return { stated, algorithms: ALGORITHMS.get(stated.toLowerCase().replace('-', '')) };
}

/** Hashes that are given and cannot be verified leave the question open, unless another hash has settled it. */
export function findUnreadHashes({ manifest, shards }: RdrrArtifact, isVerified: (file: string) => boolean): Finding[] {
  const { stated, algorithms } = algorithmsOf(manifest ?? {});
  if (algorithms || shards.every(({ name, hash }) => !hash || isVerified(name))) return [];
  const message =
    `${MANIFEST_FILE} has hashes by "${stated}", which Faultline does not compute, so it cannot tell whether the shards agree. ` +
    'Give a checksum file with their SHA-256.';
  return [openQuestion('unreadable-hash', message, MANIFEST_FILE)];
}

export function merkleRoots({ manifest }: RdrrArtifact, skipped: string[]): MerkleRoots | null {
  const extensions = manifest?.integrityExtensions;
  if (!isRecord(extensions) || !isRecord(extensions.blockMerkle)) return null;
  const { blockSize, roots } = extensions.blockMerkle;
  const isKnownVersion = Number(extensions.contractVersion) === 1;
  if (!isKnownVersion || !isCount(blockSize) || blockSize < SMALLEST_LEAF_BYTES || !isRecord(roots)) {
    skipped.push(
      `The Merkle roots: Faultline reads version 1, with blocks of ${count(SMALLEST_LEAF_BYTES, 'byte')} or more.`,
    );
    return null;
  }
  const digests = new Map<string, string>();
  for (const [name, root] of Object.entries(roots)) digests.set(name, bareDigest(String(root)));
  return { leafBytes: blockSize, roots: digests };
}

interface ShardEntry {
  filename: unknown;
  hash: unknown;
  index: unknown;
  offset: unknown;
  size: unknown;
}

/** The hash of the shard list as compact JSON with sorted keys. */
export function shardSetHash(
  createHasher: CreateHasher,
  hashAlgorithm: unknown,
  listed: readonly Partial<ShardEntry>[],
): string {
  const shards = listed.map(({ filename, hash, index, offset, size }) => ({ filename, hash, index, offset, size }));
  const json = new TextEncoder().encode(JSON.stringify({ hashAlgorithm, shards }));
  return `sha256:${hashBytes(createHasher, 'sha256', json)}`;
}

/** Whether the manifest agrees with itself. */
export function checkShardList(
  { manifest, shards, isLooseShard }: RdrrArtifact,
  createHasher: CreateHasher,
): Finding[] {
  if (!manifest || isLooseShard) return [];
  const findings: Finding[] = [];
  const total = shards.reduce((sum, { size }) => sum + size, 0);
  if (isCount(manifest.totalSize) && manifest.totalSize !== total) {
    const sizes = `${MANIFEST_FILE} gives a totalSize of ${manifest.totalSize}, but its shards add up to ${total}`;
    findings.push(
      errorFinding('missing-shard', MANIFEST_FILE, `${sizes}. Download the manifest again, or convert again.`),
    );
  }
  const stated = isRecord(manifest.artifactIdentity) ? manifest.artifactIdentity.shardSetHash : undefined;
  const listed = (manifest.shards as unknown[])
    .filter(isRecord)
    .map((shard) => ({ filename: shard.fileName, ...shard }));
  if (typeof stated === 'string' && stated !== shardSetHash(createHasher, manifest.hashAlgorithm, listed)) {
    const message =
      `The shardSetHash in ${MANIFEST_FILE} is not that of its shard list. A converter's config can set it; ` +
      'if none did, the list was edited: download the manifest again.';
    findings.push({ code: 'hash-mismatch', severity: 'warning', message, file: MANIFEST_FILE });
  }
  return findings;
}
