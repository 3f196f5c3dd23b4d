import { distance } from 'fastest-levenshtein';
import { z } from 'zod';
import { FaultlineError } from '../errors.ts';
import { isRecord, valueAt } from '../formats/json.ts';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** What is being read, for messages ("the runtime patch"), and keys that are known to be put in the wrong place. */
export interface Subject {
  name: string;
  movedKeys?: Readonly<Record<string, string>>;
}

const jsonSchemas = new WeakMap<z.ZodType, JsonSchema>();

/** The schema of what may be written, in the draft that Monaco reads best. The caller must not modify it. */
export function toJsonSchema(schema: z.ZodType): JsonSchema {
  const known = jsonSchemas.get(schema) ?? z.toJSONSchema(schema, { target: 'draft-7', io: 'input' });
  jsonSchemas.set(schema, known as JsonSchema);
  return known as JsonSchema;
}

/** Parses `value`, or throws an error that names the wrong key, and for an unknown one the nearest right one. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, subject: Subject): z.output<Schema> {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  requireKnownKeys(schema, value, subject);
  const problems = parsed.error.issues.map((issue) => ({ key: issue.path.join('.'), problem: describeIssue(issue) }));
  const lines = problems.map(({ key, problem }) => (key ? `${key}: ${problem}` : problem));
  throw new FaultlineError('invalid-config', `In ${subject.name}, ${lines.join('; ')}.`, { ...problems[0], problems });
}

/** Looks at keys alone, so it also suits a patch, whose values may be partial or null. */
export function requireKnownKeys(schema: z.ZodType, value: unknown, subject: Subject): void {
  const root = toJsonSchema(schema);
  const unknown = findUnknownKey(root, value, []);
  if (!unknown) return;
  const key = unknown.keys.join('.');
  const movedKeys = new Map(Object.entries(subject.movedKeys ?? {}));
  const moved = movedKeys.get(key);
  const nearest = moved ?? nearestKey(unknown.keys, unknown.siblings, keyPaths(root, []));
  const movedInside = Object.keys(valueAt(value, unknown.keys) ?? {}).flatMap((child) => {
    const place = movedKeys.get(`${key}.${child}`);
    return place ? [`, and "${place}" for ${child}`] : [];
  });
  const advice = moved ? `Use "${moved}" instead${movedInside.join('')}.` : `Did you mean "${nearest}"?`;
  const message = `Unknown key "${key}" in ${subject.name}. ${advice} The keys there are: ${unknown.siblings.join(', ')}.`;
  throw new FaultlineError('unknown-config-key', message, { key, nearest });
}

/** The option that is fewest edits away, whatever the letter case. */
export function nearestName(name: string, options: readonly string[]): string {
  const edits = options.map((option) => nameDistance(name, option));
  return options[edits.indexOf(Math.min(...edits))];
}

function nameDistance(written: string, known: string): number {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_]/g, '');
  const [first, second] = [plain(written).slice(0, 200), plain(known)];
  const edits = distance(first, second);
  // An abbreviation such as "temp" is close, however many letters it leaves out.
  return first.length >= 3 && second.startsWith(first) ? Math.min(edits, 1) : edits;
}

function describeIssue(issue: z.core.$ZodIssue): string {
  const { input } = issue;
  if (input === undefined) return 'a value is needed';
  if (issue.code === 'invalid_key') return `this key is not valid (${expectation(issue.issues[0])})`;
  if (typeof input === 'object' && input !== null) return expectation(issue);
  const found = JSON.stringify(input).slice(0, 80);
  if (issue.code !== 'invalid_value' || typeof input !== 'string') return `${expectation(issue)}, but it is ${found}`;
  const options = issue.values.map(String);
  return `${found} is unknown. Did you mean "${nearestName(input, options)}"? The choices are: ${options.join(', ')}`;
}

function expectation(issue: z.core.$ZodIssue): string {
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    const choices = issue.errors.map(([first]) => expectation(first).replace(/^expected /, ''));
    return `expected ${choices.join(' or ')}`;
  }
  return issue.message.replace(/^Invalid (input|option|string): /, '').replace(/, received \w+$/, '');
}

function findUnknownKey(
  schema: JsonSchema,
  value: unknown,
  keys: string[],
): { keys: string[]; siblings: string[] } | null {
  const shape = branchFor(schema, value);
  if (!shape) return null;
  const siblings = Object.keys(shape.properties ?? {});
  const listedNames = isRecord(shape.propertyNames) ? shape.propertyNames.enum?.map(String) : undefined;
  for (const [key, child] of Object.entries(value as object)) {
    const childSchema = childOf(shape, key);
    if (childSchema === false) return { keys: [...keys, key], siblings };
    if (listedNames?.includes(key) === false) return { keys: [...keys, key], siblings: listedNames };
    const unknown = isRecord(childSchema) ? findUnknownKey(childSchema, child, [...keys, key]) : null;
    if (unknown) return unknown;
  }
  return null;
}

function childOf(shape: JsonSchema, key: string): unknown {
  if (shape.type === 'array') return shape.items;
  return shape.properties && Object.hasOwn(shape.properties, key) ? shape.properties[key] : shape.additionalProperties;
}

/** The one alternative of `schema` that describes an object or array such as `value`. */
function branchFor(schema: JsonSchema, value: unknown): JsonSchema | null {
  if (typeof value !== 'object' || value === null) return null;
  const type = Array.isArray(value) ? 'array' : 'object';
  const branches = (schema.anyOf ?? schema.oneOf ?? [schema]).filter((branch) => branch.type === type);
  return branches.length === 1 ? branches[0] : null;
}

function keyPaths(schema: JsonSchema, keys: string[]): string[][] {
  return Object.entries(schema.properties ?? {}).flatMap(([key, child]) => [
    [...keys, key],
    ...(isRecord(child) ? keyPaths(child, [...keys, key]) : []),
  ]);
}

/** A slip in spelling beside its siblings, or else a right name in the wrong place. */
function nearestKey(keys: string[], siblings: string[], everyPath: string[][]): string {
  const name = keys[keys.length - 1];
  const sibling = nearestName(name, siblings);
  const beside = [...keys.slice(0, -1), sibling].join('.');
  const written = keys.join('.');
  // "inference.sampling.topK" as one key is a path that should have been nested.
  const lastName = name.slice(name.lastIndexOf('.') + 1);
  // Leaving out part of a path is no slip, so a short path is no nearer than a long one.
  const slips = (path: string): number => distance(written, path) - Math.abs(written.length - path.length);
  const elsewhere = everyPath
    .map((path) => ({ path: path.join('.'), edits: nameDistance(lastName, path[path.length - 1]) }))
    .filter(({ edits }) => edits <= 2 && edits < nameDistance(name, sibling ?? ''))
    .sort((a, b) => a.edits - b.edits || slips(a.path) - slips(b.path));
  return elsewhere[0]?.path ?? beside;
}
