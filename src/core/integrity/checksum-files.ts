// The files that sha256sum and its kin, OpenSSL, PowerShell's Get-FileHash and certutil write.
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

const DIGEST_LENGTHS = new Map<HashAlgorithm, number>([
  ['md5', 32],
  ['sha1', 40],
  ['sha224', 56],
  ['sha256', 64],
  ['sha384', 96],
  ['sha512', 128],
  ['blake3', 64],
]);

export interface ListedHash {
  /** With forward slashes. Null where the line names none, or names the standard input. */
  file: string | null;
  /** Lower-case hex. */
  digest: string;
  /** Null for one that Faultline does not compute, or a digest that was cut short. */
  algorithm: HashAlgorithm | null;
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
  return [...lines.join('\n').matchAll(ENTRY)].map(({ groups = {} }) => ({
    file: fileNamed(groups.file),
    digest: groups.digest.toLowerCase(),
    algorithm: algorithmOf(groups.digest, groups.tag, tagOfList),
  }));
}

/** PowerShell cuts a long path short with dots. */
function fileNamed(written = '-'): string | null {
  if (/^(-|(\/dev\/)?stdin)$|(\.\.\.|…)$/.test(written)) return null;
  return written.replaceAll('\\', '/').replace(/^(\.\/)+/, '');
}

/** SHA-3, BLAKE2 and BLAKE3 have digests as long as SHA-2's, so a name comes before the length. */
function algorithmOf(digest: string, tagOfLine?: string, tagOfList = ''): HashAlgorithm | null {
  const tag = tagOfLine ?? (/^(b|sha3[-_]?(224|256|384|512)?$)/i.test(tagOfList) ? tagOfList : undefined);
  const named = tag
    ?.toLowerCase()
    .replace(/^sha2-/, 'sha')
    .replace(/^b3$/, 'blake3')
    .replaceAll('-', '');
  const fits = ([algorithm, length]: [HashAlgorithm, number]): boolean =>
    length === digest.length && (named ?? algorithm) === algorithm;
  return [...DIGEST_LENGTHS].find(fits)?.[0] ?? null;
}
