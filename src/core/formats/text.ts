import { createScanner, printParseErrorCode, visit } from 'jsonc-parser';
import { FaultlineError } from '../errors.ts';
import type { ByteSource } from './byte-source.ts';
import { requireWithinLimit } from './limits.ts';

/** Reads UTF-8 or UTF-16, with or without a byte order mark. Line ends are kept. */
export function decodeText(bytes: Uint8Array): string {
  // A browser's decoder refuses shared memory.
  const own = bytes.buffer instanceof ArrayBuffer ? bytes : bytes.slice();
  return new TextDecoder(detectEncoding(bytes)).decode(own);
}

function detectEncoding([first, second, third, fourth]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  if (first === 0xfe && second === 0xff) return 'utf-16be';
  // Without a mark, UTF-16 shows as a zero beside each ASCII character.
  if (first && second === 0 && third && fourth === 0) return 'utf-16le';
  if (first === 0 && second && third === 0 && fourth) return 'utf-16be';
  return 'utf-8';
}

export async function readText(source: ByteSource): Promise<string> {
  requireWithinLimit('textBytes', source.size, `The size of ${source.name}, in bytes`);
  return decodeText(await source.read(0, source.size));
}

export async function readJson(source: ByteSource): Promise<unknown> {
  return parseJson(await readText(source), source.name);
}

/** JSON as people and Python save it: comments, trailing commas, Infinity and NaN are accepted. */
export function parseJson(text: string, name: string): unknown {
  const body = text.replace(/^\uFEFF/, '');
  requireShallow(body, name);
  const value = parseLeniently(body, name);
  // A key's letters may also be written as escapes.
  if (/toString|\\u00[5-7]/.test(body)) keepPrintable(value);
  return value;
}

function parseLeniently(body: string, name: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    const strict = toStrictJson(body);
    try {
      return JSON.parse(strict, strict.includes(NAN_TOKEN) ? reviveNaN : undefined);
    } catch {
      throw firstProblem(strict, name);
    }
  }
}

/** An object with a key "toString", as a vocabulary may have, would make `String` and `Number` throw. */
function keepPrintable(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  if (Object.hasOwn(value, 'toString')) Object.defineProperty(value, Symbol.toPrimitive, { value: () => '{…}' });
  for (const item of Object.values(value)) keepPrintable(item);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The fields of a JSON object. Any other value has none. */
export function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

function requireShallow(text: string, name: string): void {
  let depth = 0;
  let deepest = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === '[' || character === '{') {
      deepest = Math.max(deepest, ++depth);
    } else if (character === ']' || character === '}') {
      depth = Math.max(0, depth - 1);
    } else if (character === '/' && (text[at + 1] === '/' || text[at + 1] === '*')) {
      const end = text.indexOf(text[at + 1] === '/' ? '\n' : '*/', at + 2);
      at = end < 0 ? text.length : end + (text[end] === '*' ? 1 : 0);
    }
  }
  requireWithinLimit('jsonDepth', deepest, `The nesting depth of ${name}`);
}

/** JSON has no NaN, and null would pass for a setting that is left to its default. */
const NAN_MARK = '\0NaN';
const NAN_TOKEN = JSON.stringify(NAN_MARK);

function reviveNaN(_key: string, value: unknown): unknown {
  return value === NAN_MARK ? NaN : value;
}

const PYTHON_NUMBERS = new Map([
  ['NaN', NAN_TOKEN],
  ['Infinity', '1e999'],
]);

/** Keeps every line break, so that an error's line number is the file's. */
function toStrictJson(text: string): string {
  const scanner = createScanner(text, true);
  const parts: string[] = [];
  let copied = 0;
  let previous = '';
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const start = scanner.getTokenOffset();
    const token = text.slice(start, start + scanner.getTokenLength());
    if (previous === ',' && (token === '}' || token === ']')) parts[parts.length - 1] = ' ';
    parts.push(text.slice(copied, start).replace(/[^\r\n]/g, ' '), PYTHON_NUMBERS.get(token) ?? token);
    copied = start + token.length;
    previous = token;
  }
  return parts.join('');
}

function firstProblem(text: string, name: string): unknown {
  const invalid = (problem: string): FaultlineError =>
    new FaultlineError('invalid-json', `${name} is not valid JSON: ${problem}.`, { file: name });
  if (text.trim() === '') return invalid('it is empty');
  try {
    // Thrown, to stop the parser: past an error it may nest deeper than the text does.
    visit(text, {
      onError(code, _offset, _length, line, column) {
        throw invalid(`${spellOut(printParseErrorCode(code))} at line ${line + 1}, column ${column + 1}`);
      },
    });
  } catch (error) {
    return error;
  }
  return invalid('it holds a character that JSON does not allow');
}

/** "CommaExpected" becomes "comma expected". */
function spellOut(code: string): string {
  return code.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toLowerCase();
}

/** JSON as a program writes it, which may be very large. */
export function parseStrictJson(text: string, name: string): unknown {
  requireShallow(text, name);
  try {
    const value: unknown = JSON.parse(text);
    keepPrintable(value);
    return value;
  } catch {
    throw firstProblem(text, name);
  }
}
