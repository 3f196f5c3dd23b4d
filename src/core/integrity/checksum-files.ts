// The files that sha256sum, md5sum, b3sum, shasum --tag and their kin write.
import type { ExpectedHash, HashAlgorithm } from './hashes.ts';

const CHECKSUM_FILE =
  /(^|[._-])(sha(1|256|512)?|md5|b3|blake3)(sums?)?(\.txt)?$|(^|[._-])checksums?(\.txt)?$|^checklist\.chk$/i;

/** "HASH  NAME", with a * before a binary file's name; and "SHA256 (NAME) = HASH", also as OpenSSL prints it. */
const GNU_LINE = /^\\?(?:(?<tag>[\w-]+):)?(?<digest>[0-9a-f]{32,128})(?:\s+\*?(?<file>.+))?$/i;
const TAGGED_LINE = /^(?<tag>[\w/-]+) ?\((?<file>.+)\) ?= (?<digest>[0-9a-f]{32,128})$/i;

const BY_LENGTH: Record<number, HashAlgorithm | undefined> = { 32: 'md5', 40: 'sha1', 64: 'sha256', 128: 'sha512' };

/** In lower case, without hyphens. SHA-3 and BLAKE2 have digests of the same lengths, so another tag is not guessed at. */
const BY_TAG = new Map<string, HashAlgorithm>([
  ['md5', 'md5'],
  ['sha1', 'sha1'],
  ['sha256', 'sha256'],
  ['sha2256', 'sha256'],
  ['sha512', 'sha512'],
  ['sha2512', 'sha512'],
  ['blake3', 'blake3'],
  ['b3', 'blake3'],
]);

export function isChecksumFile(name: string): boolean {
  return CHECKSUM_FILE.test(name);
}

/** A line with no name is about the file that `name` extends, as "model.gguf.sha256" does. */
export function parseChecksumFile(name: string, text: string): ExpectedHash[] {
  return text.split(/\r?\n/).flatMap((line) => {
    const fields = (GNU_LINE.exec(line.trim()) ?? TAGGED_LINE.exec(line.trim()))?.groups;
    const algorithm = fields && algorithmOf(fields.digest, fields.tag, name);
    if (!fields || !algorithm) return [];
    const file = (fields.file ?? name.replace(/\.\w+(\.txt)?$/i, '')).replaceAll('\\', '/').replace(/^(\.\/)+/, '');
    return [{ file, digest: fields.digest.toLowerCase(), algorithms: [algorithm], origin: name }];
  });
}

function algorithmOf(digest: string, tag: string | undefined, listName: string): HashAlgorithm | undefined {
  const byLength = BY_LENGTH[digest.length];
  if (byLength && tag !== undefined) return BY_TAG.get(tag.toLowerCase().replaceAll('-', ''));
  const isBlake3List = /(^|[._-])(b3|blake3)(sums?)?(\.txt)?$/i.test(listName);
  return byLength === 'sha256' && isBlake3List ? 'blake3' : byLength;
}
