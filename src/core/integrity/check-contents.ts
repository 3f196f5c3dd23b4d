import type { Artifact, StoredTensor } from '../formats/artifact.ts';
import { errorFinding } from '../formats/damage.ts';
import { canDecode } from '../formats/dtypes.ts';
import { openQuestion, type Finding } from '../formats/finding.ts';
import { count, listSome } from '../wording.ts';
import type { CheckResult, CheckTask, HashCheck, TensorSummary } from './check-result.ts';
import { isMetBy, type ExpectedHash, type HashAlgorithm } from './hashes.ts';
import { checkShardList, findUnreadHashes, manifestHashes, merkleRoots, type MerkleRoots } from './manifest-hashes.ts';
import type { FileToRead } from './scan/plan.ts';
import { readArtifact, type Readings, type Scanner } from './scan/read-artifact.ts';
import { shardProgress } from './shard-status.ts';
import { judgeValues } from './value-findings.ts';
import { judgeZeros } from './zero-findings.ts';

type ContentsCheck = Pick<CheckResult, 'findings' | 'hashes' | 'unmetHashes' | 'merkleRoots' | 'tensors' | 'skipped'>;

/** Verifies the manifest's hashes and `otherHashes`, and looks at every value. */
export async function checkContents(
  artifact: Artifact,
  otherHashes: ExpectedHash[],
  scanner: Scanner,
  task: CheckTask,
): Promise<ContentsCheck> {
  const skipped: string[] = [];
  const isRdrr = artifact.format === 'rdrr';
  const merkle = isRdrr ? merkleRoots(artifact, skipped) : null;
  const stated = [...(isRdrr ? manifestHashes(artifact, skipped) : []), ...otherHashes];
  const sizes = await fileSizes(artifact, stated);
  // The hash of a file that is already known to be wrong would say nothing new.
  const isWrong = (file: string): boolean =>
    artifact.findings.some((each) => each.file === file && each.severity === 'error' && !each.tensor);
  const expected = stated.filter(({ file }) => sizes.has(file) && !isWrong(file));

  const tensors = [...artifact.tensors.values()];
  const readings = await readArtifact(
    {
      files: filesToRead(artifact, sizes, expected, ({ algorithms }) => algorithms.slice(0, 1)),
      tensors,
      leafBytes: (name) => (merkle?.roots.has(name) ? merkle.leafBytes : undefined),
      onFile: task.onShards && shardProgress(artifact, expected, task.onShards),
    },
    scanner,
    task,
  );
  const tried = await verifyHashes(artifact, expected, sizes, readings, scanner, task);
  const hashes = tried.filter(({ matches }, at) => matches || !expected[at].isGuess);
  const isVerified = (file: string): boolean => hashes.some((hash) => hash.file === file && hash.matches);
  const failed = expected.filter(({ isGuess }, at) => !tried[at].matches && !isGuess);
  const unsettled = expected.find(({ isGuess, file }) => isGuess && !isVerified(file));
  const badRoots = tensors.filter((tensor) => hasWrongRoot(tensor, merkle, readings));

  const findings = [
    ...(isRdrr ? [...checkShardList(artifact, scanner.createHasher), ...findUnreadHashes(artifact, isVerified)] : []),
    ...[...Map.groupBy(failed, ({ file }) => file).values()].map((ofFile) => hashMismatch(ofFile, badRoots)),
    ...badRoots.map((tensor) => rootMismatch(tensor, isVerified)),
    ...(unsettled ? [unmatchedList(unsettled)] : []),
  ];
  for (const tensor of tensors) {
    const reading = readings.tensors.get(tensor.name);
    if (reading) {
      findings.push(...judgeZeros(tensor, reading, isVerified), ...(await judgeValues(tensor, reading, task)));
    }
  }

  const unhashed = artifact.shards.filter(({ name, source }) => source && !stated.some(({ file }) => file === name));
  if (unhashed.length > 0) skipped.push(`Hashes of ${listSome(unhashed.map(({ name }) => name))}: none is at hand.`);
  for (const [dtype, ofType] of Map.groupBy(tensors, (tensor) => tensor.dtype)) {
    if (canDecode(dtype)) continue;
    skipped.push(`The values of ${count(ofType.length, 'tensor')}: ${dtype} cannot be decoded.`);
    findings.push(unreadableType(dtype, ofType));
  }
  const rootCount = tensors.filter(({ name }) => readings.tensors.get(name)?.merkleRoot).length;
  const unmetHashes = stated
    .filter((hash) => !hash.isGuess && !expected.includes(hash))
    .map(({ file, algorithms, origin, digest }) => ({ file, algorithm: algorithms[0], origin, expected: digest }));
  return {
    findings,
    hashes,
    unmetHashes,
    merkleRoots: rootCount,
    tensors: tensors.map((each) => summary(each, readings)),
    skipped,
  };
}

function unreadableType(dtype: string, tensors: StoredTensor[]): Finding {
  const message =
    `Faultline cannot read values stored as ${dtype}, so NaN or a wrong value in ${count(tensors.length, 'tensor')}, ` +
    `such as ${tensors[0].name}, would not show. Check the F16 or BF16 model that it was made from.`;
  return openQuestion('unreadable-type', message);
}

/** Of the shards and the hashed files that are there. */
async function fileSizes(artifact: Artifact, hashes: ExpectedHash[]): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  for (const { name, source } of artifact.shards) if (source) sizes.set(name, source.size);
  for (const { file } of hashes) {
    const source = sizes.has(file) ? null : await artifact.folder.open(file);
    if (source) sizes.set(file, source.size);
  }
  return sizes;
}

function filesToRead(
  artifact: Artifact,
  sizes: Map<string, number>,
  hashes: ExpectedHash[],
  choose: (hash: ExpectedHash) => HashAlgorithm[],
): FileToRead[] {
  const byFile = Map.groupBy(hashes, ({ file }) => file);
  const spans = Map.groupBy(
    [...artifact.tensors.values()].flatMap((tensor) => tensor.spans),
    ({ file }) => file,
  );
  return [...sizes].map(([name, size]) => ({
    name,
    size,
    algorithms: [...new Set(byFile.get(name)?.flatMap(choose))],
    tensorData: spans.get(name) ?? [],
  }));
}

/** One result for each expected hash. A file is read again only where a second algorithm may be the one meant. */
async function verifyHashes(
  artifact: Artifact,
  expected: ExpectedHash[],
  sizes: Map<string, number>,
  first: Readings,
  scanner: Scanner,
  task: CheckTask,
): Promise<HashCheck[]> {
  const matchIn = ({ digests }: Readings, hash: ExpectedHash): HashAlgorithm | undefined =>
    hash.algorithms.find((algorithm) => isMetBy(hash, digests.get(hash.file)?.get(algorithm)));
  const open = expected.filter((hash) => !matchIn(first, hash));
  const files = filesToRead(artifact, sizes, open, ({ algorithms }) => algorithms.slice(1));
  const second = await readArtifact({ files, tensors: [] }, scanner, task);
  return expected.map((hash) => {
    const algorithm = matchIn(first, hash) ?? matchIn(second, hash);
    const digestIn = ({ digests }: Readings): string | undefined =>
      digests.get(hash.file)?.get(algorithm ?? hash.algorithms[0]);
    const actual = digestIn(first) ?? digestIn(second);
    return {
      file: hash.file,
      algorithm: algorithm ?? hash.algorithms[0],
      origin: hash.origin,
      matches: algorithm !== undefined,
      expected: algorithm ? actual : hash.digest,
      actual,
    };
  });
}

function hasWrongRoot({ name }: StoredTensor, merkle: MerkleRoots | null, readings: Readings): boolean {
  const root = readings.tensors.get(name)?.merkleRoot;
  return Boolean(root) && root !== merkle?.roots.get(name);
}

/** `failed` are all of one file. */
function hashMismatch(failed: ExpectedHash[], badRoots: StoredTensor[]): Finding {
  const [{ file }] = failed;
  const origin = [...new Set(failed.map((hash) => hash.origin))].join(' or ');
  const inside = badRoots.filter(({ spans }) => spans.some((span) => span.file === file)).map(({ name }) => name);
  const problem = `${file} does not match the hash in ${origin}${inside.length > 0 ? `; it changed in ${listSome(inside)}` : ''}.`;
  if (!failed.every((hash) => hash.mayBeStale)) {
    return errorFinding('hash-mismatch', file, `${problem} Download, copy or convert it again.`);
  }
  const message = `${problem} It was written after the download: if you did not change it, download it again.`;
  return { code: 'hash-mismatch', severity: 'warning', message, file };
}

function unmatchedList({ file, origin }: ExpectedHash): Finding {
  const message =
    `${origin} does not name ${file}, and none of its hashes is that file's. If the file was renamed or moved, it is damaged: ` +
    `download it again. If ${origin} is about other files, move it away.`;
  return openQuestion('unreadable-hash', message, file);
}

function rootMismatch({ name, spans }: StoredTensor, isVerified: (file: string) => boolean): Finding {
  const suspect = spans.find(({ file }) => !isVerified(file))?.file;
  const remedy = suspect
    ? `Download or copy ${suspect} again.`
    : "Its shards match their hashes, so the manifest's entry for it is wrong: convert the model again.";
  return errorFinding(
    'hash-mismatch',
    suspect ?? spans[0].file,
    `${name} does not match its Merkle root. ${remedy}`,
    name,
  );
}

function summary({ name, dtype, shape, spans, bytes }: StoredTensor, readings: Readings): TensorSummary {
  const statistics = readings.tensors.get(name)?.statistics ?? null;
  return { name, dtype, shape, file: spans[0]?.file ?? null, bytes: bytes.size, statistics };
}
