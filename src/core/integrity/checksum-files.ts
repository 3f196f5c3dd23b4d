// The files that sha256sum, md5sum, b3sum, shasum --tag and their kin write.
import type { ExpectedHash, HashAlgorithm } from './hashes.ts';

const CHECKSUM_FILE =
  /(^|[._-])(sha(1|256|512)?|md5|b3|blake3)(sums?)?(\.txt)?$|(^|[._-])checksums?(\.txt)?$|^checklist\.chk$/i;

/** "HASH  NAME", with a * before a binary file's name; and "SHA256 (NAME) = HASH", also as OpenSSL prints it. */
const GNU_LINE = /^\\?(?:\w+:)?(?<digest>[0-9a-f]{32,128})(?:\s+\*?(?<file>.+))?$/i;
const TAGGED_LINE = /^(?<tag>[\w-]+) ?\((?<file>.+)\) ?= (?<digest>[0-9a-f]{32,128})$/i;

const BY_LENGTH: Record<number, HashAlgorithm> = { 32: 'md5', 40: 'sha1', 64: 'sha256', 128: 'sha512' };

export function isChecksumFile(name: string): boolean {
  return CHECKSUM_FILE.test(name);
}

/** A line with no name is about the file that `name` extends, as "model.gguf.sha256" does. */
export function parseChecksumFile(name: string, text: string): ExpectedHash[] {
  return text.split(/\r?\n/).flatMap((line) => {
    const fields = (GNU_LINE.exec(line.trim()) ?? TAGGED_LINE.exec(line.trim()))?.groups;
    const algorithm = fields && BY_LENGTH[fields.digest.length];
    if (!fields || !algorithm) return [];
    const isBlake3 = algorithm === 'sha256' && /(^|[._-])(b3|blake3)(sums?)?(\.txt)?$/i.test(fields.tag ?? name);
    const file = (fields.file ?? name.replace(/\.\w+(\.txt)?$/i, '')).replaceAll('\\', '/').replace(/^(\.\/)+/, '');
    return [{ file, digest: fields.digest.toLowerCase(), algorithms: [isBlake3 ? 'blake3' : algorithm], origin: name }];
  });
}
