// JSON from a stranger's file or a user's hand, within limits, and with errors that say what to do.
import JSON5 from 'json5';
import { FaultlineError } from '../errors.ts';
import type { ByteSource, Folder } from './byte-source.ts';
import { notAModelFile } from './damage.ts';
import { isRecord, type JsonObject } from './json.ts';
import { requireWithinLimit } from './limits.ts';
import { readText } from './text.ts';

export async function readJson(source: ByteSource): Promise<unknown> {
  return parseJson(await readText(source), source.name);
}

export async function readJsonObject(source: ByteSource): Promise<JsonObject> {
  return parseJsonObject(await readText(source), source.name);
}

export function parseJsonObject(text: string, name: string): JsonObject {
  // People edit a config by hand.
  const parse = /config\.json$/i.test(name) ? parseJson : parseStrictJson;
  let value: unknown;
  try {
    value = parse(text, name);
  } catch (error) {
    const isCut = text.trimStart().startsWith('{') && !text.trimEnd().endsWith('}');
    if (!isCut || !(error instanceof FaultlineError) || error.code !== 'invalid-json') throw error;
    throw new FaultlineError('truncated', `${error.message} It seems to be cut short: download or copy it again.`);
  }
  if (isRecord(value)) return value;
  throw notAModelFile(name, 'a model file', 'it does not hold a JSON object');
}

/** Null where the file is absent. */
export async function readOptionalJson(folder: Folder, name: string): Promise<JsonObject | null> {
  const source = await folder.open(name);
  return source && readJsonObject(source);
}

/** JSON as people write it and Python saves it, with comments, trailing commas, Infinity and NaN. It is slow. */
export function parseJson(text: string, name: string): unknown {
  requireWithinLimit('handWrittenCharacters', text.length, `The length of ${name}, in characters`);
  return makeSafeToUse(parseWith(JSON5.parse, text, name), name, Infinity);
}

/** JSON as a program writes it, which may be very large. */
export function parseStrictJson(text: string, name: string): unknown {
  const { deepest, objects } = countBrackets(text);
  requireWithinLimit('jsonDepth', deepest, `The nesting depth of ${name}`);
  return makeSafeToUse(parseWith(JSON.parse, text, name), name, objects);
}

/** Counted before parsing, which takes 70 bytes of memory for each bracket that is open. */
function countBrackets(text: string): { deepest: number; objects: number } {
  let depth = 0;
  let deepest = 0;
  let objects = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
    } else if (character === '[' || character === '{') {
      deepest = Math.max(deepest, ++depth);
      if (character === '{') objects++;
    } else if (character === ']' || character === '}') {
      depth--;
    }
  }
  return { deepest, objects };
}

function parseWith(parse: (text: string) => unknown, text: string, name: string): unknown {
  const invalid = (problem: string): FaultlineError =>
    new FaultlineError('invalid-json', `${name} is not valid JSON: ${problem}.`, { file: name });
  if (text.trim() === '') throw invalid('it is empty');
  // JSON5 would take a run of zeros, which a broken download leaves, for part of a string.
  if (text.includes('\0')) throw invalid('it holds zero bytes, so it is damaged, or UTF-16 with no byte order mark');
  try {
    return parse(text);
  } catch (error) {
    // JSON.parse quotes the text around the fault, where there may be a secret.
    const problem = (error as Error).message.replace(/^JSON5: |, (\.\.\.)?"[^]* is not valid JSON$/g, '');
    throw invalid(problem.replace(/ at (\d+):(\d+)$/, ' at line $1, column $2'));
  }
}

/**
 * Deep nesting would overflow the stack of what reads it. A key "toString", as in a vocabulary, makes `String` throw.
 * The walk ends at the last of `objects`, which is often a vocabulary, and slow to list.
 */
function makeSafeToUse(root: unknown, name: string, objects: number): unknown {
  const what = `The nesting depth of ${name}`;
  let unseen = objects;
  function visit(value: unknown, depth: number): void {
    if (typeof value !== 'object' || value === null) return;
    requireWithinLimit('jsonDepth', depth, what);
    if (Object.hasOwn(value, 'toString')) Object.defineProperty(value, Symbol.toPrimitive, { value: () => '{…}' });
    if (!Array.isArray(value)) unseen--;
    if (unseen === 0) return;
    for (const item of Array.isArray(value) ? value : Object.values(value)) visit(item, depth + 1);
  }
  visit(root, 1);
  return root;
}
