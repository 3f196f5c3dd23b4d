import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import JSON5 from 'json5';
import { FaultlineError } from '../errors.ts';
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

export async function readJson(source: ByteSource): Promise<unknown> {
  return parseJson(await readText(source), source.name);
}

/** JSON as people write it and Python saves it, with comments, trailing commas, Infinity and NaN. It is slow. */
export function parseJson(text: string, name: string): unknown {
  requireWithinLimit('handWrittenCharacters', text.length, `The length of ${name}, in characters`);
  return parseWith(JSON5.parse, text, name);
}

/** JSON as a program writes it, which may be very large. */
export function parseStrictJson(text: string, name: string): unknown {
  requireWithinLimit('jsonDepth', deepestNesting(text), `The nesting depth of ${name}`);
  return parseWith(JSON.parse, text, name);
}

/** Counted before parsing, which takes 70 bytes of memory for each bracket that is open. */
function deepestNesting(text: string): number {
  let depth = 0;
  let deepest = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === '[' || character === '{') {
      deepest = Math.max(deepest, ++depth);
    } else if (character === ']' || character === '}') {
      depth--;
    }
  }
  return deepest;
}

function parseWith(parse: (text: string) => unknown, text: string, name: string): unknown {
  const invalid = (problem: string): FaultlineError =>
    new FaultlineError('invalid-json', `${name} is not valid JSON: ${problem}.`, { file: name });
  if (text.trim() === '') throw invalid('it is empty');
  // JSON5 would take a run of zeros, which a broken download leaves, for part of a string.
  if (text.includes('\0')) throw invalid('it holds zero bytes, so it is damaged, or UTF-16 with no byte order mark');
  let value: unknown;
  try {
    value = parse(text);
  } catch (error) {
    // JSON.parse quotes the text around the fault, where there may be a secret.
    const problem = (error as Error).message.replace(/^JSON5: |, (\.\.\.)?"[^]* is not valid JSON$/g, '');
    throw invalid(problem.replace(/ at (\d+):(\d+)$/, ' at line $1, column $2'));
  }
  makeSafeToUse(value, `The nesting depth of ${name}`, 1);
  return value;
}

/** Deep nesting would overflow the stack of what reads it. A key "toString", as in a vocabulary, makes `String` throw. */
function makeSafeToUse(value: unknown, what: string, depth: number): void {
  if (typeof value !== 'object' || value === null) return;
  requireWithinLimit('jsonDepth', depth, what);
  if (Object.hasOwn(value, 'toString')) Object.defineProperty(value, Symbol.toPrimitive, { value: () => '{…}' });
  for (const item of Array.isArray(value) ? value : Object.values(value)) makeSafeToUse(item, what, depth + 1);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The fields of a JSON object. Any other value has none. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

/** A character for each byte, to look for a name or a header among bytes that are no text. */
export function decodeLatin1(bytes: Uint8Array): string {
  return new TextDecoder('latin1').decode(bytes.slice());
}
