// The files that sha256sum and its kin, OpenSSL, PowerShell's Get-FileHash, certutil and llama-gguf-hash write.
import type { HashAlgorithm } from './hashes.ts';

const ALGORITHM_NAME = String.raw`sha3?[-_]?(?:1|224|256|384|512)?|md5|b[23]|blake[23][bs]?`;
const CHECKSUM_FILE = new RegExp(
  String.raw`(?:^|[._-])(?:(?<tag>${ALGORITHM_NAME})(?:sums?)?|checksums?|hash(?:es)?)(?:\.txt|\.csv)?$|^checklist\.chk$`,
  'i',
);

const DIGEST = '(?<digest>[0-9a-f]{32,128})';
const TAG = String.raw`(?<tag>(?:sha|md|blake|b[23]|ripemd|sm3|xxh)[\w/-]{0,12})`;
/** Each is one line, unless it has a \n. */
const FORMS = [
  // GNU, with a * before a binary file's name; a row of PowerShell's table; and a digest alone.
  String.raw`\\?(?:${TAG}(?::|[ \t]+))?${DIGEST}(?:[ \t]+\*?(?<file>.+))?`,
  // BSD and OpenSSL.
  String.raw`(?:${TAG} ?)?\((?<file>.+)\) ?= ?${DIGEST}`,
  // PowerShell's Format-List and Export-Csv.
  String.raw`Algorithm +: ${TAG}\nHash +: ${DIGEST}\nPath +: (?<file>.+)`,
  String.raw`"${TAG}"[,;]"${DIGEST}"[,;]"(?<file>.+)"`,
  // certutil.
  String.raw`${TAG} hash of (?:file )?(?<file>.+):\n${DIGEST}`,
  // As people write it: the name first.
  String.raw`(?<file>\S+\.\w+):?[ \t]+(?:${TAG}:[ \t]*)?${DIGEST}`,
];
const ENTRY = new RegExp(`^(?:${FORMS.join('|')})$`, 'gim');
/** No entry's line is longer, and the patterns take time on one that is. */
const LONGEST_LINE = 4096;

/** With the digest's length in hex, and the names without dashes. Of those with one length, the likeliest is first. */
const ALGORITHMS: [algorithm: HashAlgorithm, length: number, names: RegExp][] = [
  ['md5', 32, /^md5$/],
  ['sha1', 40, /^sha1$/],
  ['sha224', 56, /^sha2?224$/],
  ['sha256', 64, /^sha2?256$/],
  ['sha384', 96, /^sha2?384$/],
  ['sha512', 128, /^sha2?512$/],
  ['sha3-224', 56, /^sha3(224)?$/],
  ['sha3-256', 64, /^sha3(256)?$/],
  ['sha3-384', 96, /^sha3(384)?$/],
  ['sha3-512', 128, /^sha3(512)?$/],
  ['blake2b512', 128, /^(b2|blake2b?(512)?)$/],
  ['blake2s256', 64, /^blake2s(256)?$/],
  ['blake3', 64, /^(b3|blake3)$/],
];

/** llama-gguf-hash writes a line for each tensor, as "FILE:TENSOR", and then one for all of them together. */
const GGUF_HASH_LINE = /^(?<tag>sha1|sha256) +[0-9a-f]+ +\S/;
const TENSOR_SUFFIX = /.:[\w.]+$/;

export interface ListedHash {
  /** With forward slashes. Null where the line names none, or names the standard input. */
  file: string | null;
  /** Lower-case hex. */
  digest: string;
  /** What it may be, the likeliest first. Empty for one that Faultline does not compute, or a digest that was cut short. */
  algorithms: HashAlgorithm[];
}

export function isChecksumFile(name: string): boolean {
  return CHECKSUM_FILE.test(name);
}

/** What comes before the ending: "model.gguf" for "model.gguf.sha256", and nothing for "SHA256SUMS". */
export function checksumSubject(name: string): string {
  return name.replace(CHECKSUM_FILE, '');
}

export function parseChecksumFile(name: string, text: string): ListedHash[] {
  const lines = text.split(/\r\n?|\n/).map((line) => (line.length > LONGEST_LINE ? '' : line.trim()));
  const tagOfList = CHECKSUM_FILE.exec(name)?.groups?.tag;
  return [...lines.join('\n').matchAll(ENTRY)].flatMap(({ 0: entry, groups = {} }) => {
    const algorithms = algorithmsOf(groups.digest, groups.tag, tagOfList);
    const ggufTag = GGUF_HASH_LINE.exec(entry)?.groups?.tag;
    if (ggufTag && TENSOR_SUFFIX.test(groups.file)) return [];
    if (ggufTag && algorithms.length > 0) algorithms.push(ggufTag === 'sha1' ? 'gguf-sha1' : 'gguf-sha256');
    return { file: fileNamed(groups.file), digest: groups.digest.toLowerCase(), algorithms };
  });
}

/** PowerShell cuts a long path short with dots. */
function fileNamed(written = '-'): string | null {
  if (/^(-|(\/dev\/)?stdin)$|(\.\.\.|…)$/.test(written)) return null;
  return written.replaceAll('\\', '/').replace(/^(\.\/)+/, '');
}

/** SHA-3, BLAKE2 and BLAKE3 have digests as long as SHA-2's, so a name comes before the length. */
function algorithmsOf(digest: string, tagOfLine?: string, tagOfList = ''): HashAlgorithm[] {
  const tag = (tagOfLine ?? tagOfList).toLowerCase().replace(/[-_]/g, '');
  const fitting = ALGORITHMS.filter(([, length]) => length === digest.length);
  const named = fitting.filter(([, , names]) => names.test(tag));
  // People keep any hash in a file that is named for SHA-2 or MD5.
  const isBinding = named.length > 0 || tagOfLine !== undefined || /^(b|sha3(224|256|384|512)?$)/.test(tag);
  return (isBinding ? named : fitting).map(([algorithm]) => algorithm);
}
