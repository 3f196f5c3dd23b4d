import { FaultlineError } from '../errors.ts';
import { isRecord } from '../formats/json.ts';
import { parseJson } from '../formats/read-json.ts';
import { isCount } from '../formats/shape.ts';
import type { ChatMessage } from '../model/model.ts';
import { MATMUL_ROUNDINGS, type Gap, type Precision, type SamplingSettings, type TraceMetadata } from './trace.ts';

const PRECISIONS = new Map<string, Precision>([
  ...['f32', 'fp32', 'float32', 'float'].map((name) => [name, 'f32'] as const),
  ...['f16', 'fp16', 'float16', 'half'].map((name) => [name, 'f16'] as const),
  ...['bf16', 'bfloat16'].map((name) => [name, 'bf16'] as const),
]);

const SAMPLING_KEYS = ['temperature', 'topK', 'topP', 'repetitionPenalty', 'greedyThreshold', 'seed'] as const;

/** Also takes `float16` and `torch.bfloat16`. */
export function parsePrecision(text: string): Precision | undefined {
  return PRECISIONS.get(text.trim().toLowerCase().replace('torch.', ''));
}

/** How one field is read from its string. `read` gives undefined where the string is not what is `expected`. */
interface Field<T> {
  expected: string;
  read(text: string, name: string): T | undefined;
}

const TEXT: Field<string> = { expected: 'text', read: (text) => text };
const PRECISION: Field<Precision> = { expected: 'f32, f16 or bf16', read: parsePrecision };
const COUNT: Field<number> = {
  expected: 'a whole number',
  read: (text) => (text.trim() !== '' && isCount(Number(text)) ? Number(text) : undefined),
};

function oneOf<T extends string>(...choices: T[]): Field<T> {
  return {
    expected: choices.join(' or '),
    read: (text) => choices.find((choice) => choice === text.trim().toLowerCase()),
  };
}

function listOf<T>(expected: string, isItem: (item: unknown) => item is T): Field<T[]> {
  return {
    expected,
    read(text, name) {
      const list = parseJson(text, name);
      return Array.isArray(list) && list.every(isItem) ? list : undefined;
    },
  };
}

function isMessage(item: unknown): item is ChatMessage {
  return isRecord(item) && typeof item.role === 'string' && typeof item.content === 'string';
}

function isGap(item: unknown): item is Gap {
  return isRecord(item) && typeof item.what === 'string' && typeof item.next === 'string';
}

/** Keys may be in snake case, as Python writers have them. Settings that we do not model are left out. */
function readSampling(text: string, name: string): Partial<SamplingSettings> | undefined {
  const claimed = parseJson(text, name);
  if (!isRecord(claimed)) return undefined;
  const settings: Partial<SamplingSettings> = {};
  for (const [spelling, value] of Object.entries(claimed)) {
    const key = SAMPLING_KEYS.find((known) => known.toLowerCase() === spelling.replaceAll('_', '').toLowerCase());
    if (!key || value === null) continue;
    if (typeof value !== 'number' || !Number.isFinite(value)) return undefined;
    settings[key] = value;
  }
  // Transformers is then greedy, whatever its temperature.
  return claimed.do_sample === false ? { ...settings, temperature: 0 } : settings;
}

/** Another writer may have put a command line of its own there. */
function readCommand(text: string, name: string): string[] | undefined {
  return text.startsWith('["') ? listOf('', (word) => typeof word === 'string').read(text, name) : [text];
}

function readOrigins(text: string, name: string): Record<string, string> | undefined {
  const origins = parseJson(text, name);
  const areNames = isRecord(origins) && Object.values(origins).every((origin) => typeof origin === 'string');
  return areNames ? (origins as Record<string, string>) : undefined;
}

const FIELDS: { [Key in keyof Required<TraceMetadata>]: Field<TraceMetadata[Key]> } = {
  runtime: TEXT,
  order: listOf('a JSON list of names', (item) => typeof item === 'string'),
  prompt: TEXT,
  promptTokens: COUNT,
  firstPosition: COUNT,
  precision: PRECISION,
  kvPrecision: PRECISION,
  kvStorage: TEXT,
  matmulRounding: oneOf(...MATMUL_ROUNDINGS),
  backend: TEXT,
  command: { expected: 'text', read: readCommand },
  seal: TEXT,
  origins: { expected: 'a JSON object of names', read: readOrigins },
  sampling: { expected: 'a JSON object of numbers', read: readSampling },
  weights: TEXT,
  messages: listOf('a JSON list of {role, content}', isMessage),
  nextToken: COUNT,
  stopReason: oneOf('eos', 'length'),
  notes: listOf('a JSON list of strings', (item) => typeof item === 'string'),
  setAside: listOf('a JSON list of {what, next}', isGap),
};

export function parseTraceMetadata(strings: Record<string, string>, file: string): TraceMetadata {
  const present = Object.entries(FIELDS).filter(([key]) => Object.hasOwn(strings, key));
  const pairs = present.map(([key, field]) => {
    const name = `The metadata "${key}" of ${file}`;
    const value = field.read(strings[key], name);
    if (value !== undefined) return [key, value];
    throw new FaultlineError('invalid-trace', `${name} must be ${field.expected}, not "${strings[key].slice(0, 80)}".`);
  });
  return Object.fromEntries(pairs) as TraceMetadata;
}

export function formatTraceMetadata(metadata: TraceMetadata): Record<string, string> {
  const present = Object.entries(metadata).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    present.map(([key, value]) => [key, typeof value === 'string' ? value : JSON.stringify(value)]),
  );
}
