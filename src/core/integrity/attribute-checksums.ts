// Decides which of a model's files each line of a checksum file is about. A line that may be about one is never passed over.
import { originalName } from '../formats/file-names.ts';
import { openQuestion, type Finding } from '../formats/finding.ts';
import { checksumSubject, isChecksumFile, parseChecksumFile, type ListedHash } from './checksum-files.ts';
import type { ExpectedHash, HashAlgorithm } from './hashes.ts';

interface Neighbourhood {
  /** The model's files that hold tensors. */
  shards: string[];
  /** Those, and its config and tokenizer files. */
  files: string[];
  /** All that its folder holds. */
  present: string[];
  /** What its subfolders hold, by path. */
  nested: string[];
}

export interface Attribution {
  hashes: ExpectedHash[];
  findings: Finding[];
}

export interface ChecksumFile {
  name: string;
  text: string;
  /** Whether the user named it, so that it is meant for this model. */
  isGiven?: boolean;
}

interface Claim {
  file: string;
  hash: ListedHash;
}

export function attributeChecksums(
  { name: origin, text, isGiven }: ChecksumFile,
  around: Neighbourhood,
  canHash: (algorithm: HashAlgorithm) => boolean,
): Attribution {
  const soleShard = isGiven && around.shards.length === 1 ? around.shards[0] : null;
  const listed = parseChecksumFile(origin, text).map(({ file, digest, algorithms }) => ({
    file: file ?? soleShard,
    digest,
    algorithms: algorithms.filter(canHash),
  }));
  const claims = findClaims(origin, listed, around);
  const hashes = [...Map.groupBy(claims, ({ file }) => file)].flatMap(([file, ofFile]) =>
    claimedHashes(origin, file, ofFile),
  );
  const subject = subjectOf(origin, listed, around);
  // A list in a form that we do not know still shows which files it is about.
  const mentioned = listed.length === 0 ? around.shards.filter((file) => file === subject || text.includes(file)) : [];
  const claimed = [...claims.map(({ file }) => file), ...mentioned];
  const judged = new Set(hashes.map(({ file }) => file));
  const unjudged = claimed.find((file) => !judged.has(file));
  if (unjudged) return { hashes, findings: [unreadableHash(origin, unjudged)] };
  const usable = hashes.length > 0 ? hashes : guesses(origin, listed, around);
  const isUnused = isGiven && usable.length === 0 && around.shards.length > 0;
  return { hashes: usable, findings: isUnused ? [unusedList(origin, around.shards[0])] : [] };
}

/** Files of one name in several folders, or one in a folder beside this, may or may not be this file. */
function claimedHashes(origin: string, file: string, claims: Claim[]): ExpectedHash[] {
  const lines = claims.map(({ hash }) => hash);
  const paths = [...new Set(lines.flatMap((hash) => hash.file ?? []))];
  if (paths.length > 1 || paths.some((path) => path.startsWith('../'))) return anyOf(origin, file, lines);
  return lines.flatMap(({ digest, algorithms }) => (algorithms.length > 0 ? { file, digest, algorithms, origin } : []));
}

function anyOf(origin: string, file: string, lines: ListedHash[]): ExpectedHash[] {
  return [...Map.groupBy(lines, ({ algorithms }) => algorithms.join()).values()].flatMap((alike) => {
    const [{ algorithms }] = alike;
    const [digest, ...otherDigests] = alike.map((hash) => hash.digest);
    return algorithms.length > 0 ? { file, digest, otherDigests, algorithms, origin, isGuess: true } : [];
  });
}

function findClaims(origin: string, listed: ListedHash[], around: Neighbourhood): Claim[] {
  const own = new Set(around.files);
  const copies = new Map(around.files.map((file) => [originalName(file), file]));
  const present = new Set(around.present);
  // A list that was made from another folder names each file with a path, unless it lists a copy in a subfolder too.
  const namesExactly = listed.some(({ file }) => file !== null && own.has(file));
  const nested = new Set(around.nested);
  const named = listed.flatMap((hash) => {
    if (hash.file !== null && nested.has(hash.file)) return [];
    const name = namesExactly ? hash.file : hash.file && baseName(hash.file);
    if (name === null) return [];
    const file = own.has(name) ? name : !present.has(name) && copies.get(name);
    return file ? [{ file, hash }] : [];
  });
  const subject = named.length === 0 && subjectOf(origin, listed, around);
  return subject ? listed.map((hash) => ({ file: subject, hash })) : named;
}

/** The one file that the whole list is about, whatever its lines call it. */
function subjectOf(origin: string, listed: ListedHash[], { shards, files, present }: Neighbourhood): string | null {
  const stem = checksumSubject(origin);
  const names = new Set(listed.map(({ file }) => file));
  if (files.includes(stem) && names.size <= 1) return stem;
  const isOneHash = new Set(listed.map(({ algorithms }) => algorithms[0])).size === listed.length && names.size <= 1;
  const [name = null] = names;
  const [shard] = shards;
  if (shards.length !== 1 || !isOneHash) return null;
  if (name !== null && (extensionOf(name) !== extensionOf(shard) || present.includes(baseName(name)))) return null;

  const others = present.filter((file) => file !== shard && !isChecksumFile(file));
  const sharesStem = (file: string): boolean => file.toLowerCase() === (stem + extensionOf(file)).toLowerCase();
  if (stem !== '') {
    return sharesStem(shard) && !others.some((file) => sharesStem(file) && mayBeWeights(file)) ? shard : null;
  }
  return listed.length > 0 && name === null && !others.some(mayBeWeights) ? shard : null;
}

/** A list that is about no file here may know the weights by an earlier name. A match shows that it does. */
function guesses(origin: string, listed: ListedHash[], { shards, present }: Neighbourhood): ExpectedHash[] {
  const here = new Set(present);
  const stem = checksumSubject(origin);
  if (here.has(stem) || listed.some(({ file }) => file !== null && here.has(baseName(file)))) return [];
  return shards.flatMap((file) => {
    const alike = listed.filter((hash) => [extensionOf(file), ''].includes(extensionOf(hash.file ?? stem)));
    return anyOf(origin, file, alike);
  });
}

function unreadableHash(origin: string, file: string): Finding {
  const message =
    `${origin} has no hash of ${file} in a form and algorithm that Faultline reads, so it cannot tell whether they agree. ` +
    `Put the file's SHA-256 there, or verify it yourself and move ${origin} away.`;
  return openQuestion('unreadable-hash', message, origin);
}

function unusedList(origin: string, file: string): Finding {
  const message = `${origin} has no hash of ${file} that Faultline can read. Name the checksum file that came with it, or none.`;
  return openQuestion('unreadable-hash', message, origin);
}

function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

function extensionOf(path: string): string {
  return /\.[a-z]\w*$/i.exec(path)?.[0].toLowerCase() ?? '';
}

function mayBeWeights(file: string): boolean {
  return !/\.(json|txt|md|log|jinja|model|ya?ml|py)$|^\.|^(licen[cs]e|modelfile|readme)$/i.test(file);
}
