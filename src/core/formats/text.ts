import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { ByteSource } from './byte-source.ts';
import { requireWithinLimit } from './limits.ts';

/** UTF-8, unless a byte order mark says otherwise. Line ends are kept. */
export function decodeText(bytes: Uint8Array): string {
  // A browser's decoder refuses shared memory.
  return legacyHookDecode(bytes.buffer instanceof ArrayBuffer ? bytes : bytes.slice());
}

export async function readText(source: ByteSource): Promise<string> {
  requireWithinLimit('textBytes', source.size, `The size of ${source.name}, in bytes`);
  return decodeText(await source.read(0, source.size));
}

/** A character for each byte, to look for a name or a header among bytes that are no text. */
export function decodeLatin1(bytes: Uint8Array): string {
  return new TextDecoder('latin1').decode(bytes.slice());
}
