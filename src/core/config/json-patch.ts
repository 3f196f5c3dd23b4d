import fastJsonPatch, { type Operation } from 'fast-json-patch';
import { z } from 'zod';
import { FaultlineError } from '../errors.ts';
import { isRecord, valueAt, type JsonObject } from '../formats/json.ts';
import { validate } from './validate.ts';

const pointer = z.string().regex(/^(\/.*)?$/, 'expected a JSON pointer, such as "/inference/sampling/topK"');

export const jsonPatchSchema = z.array(
  z.object({
    op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']),
    path: pointer.describe('The key to act on, such as "/inference/sampling/topK".'),
    from: pointer.optional().describe('For "move" and "copy": where the value is.'),
    value: z.unknown().optional(),
  }),
);

function pointerKeys(path: string): string[] {
  return path.split('/').slice(1).map(fastJsonPatch.unescapePathComponent);
}

/**
 * RFC 6902, on a config whose optional keys count as present: "add" and "replace" may set one that has no value yet,
 * such as /model/rope/theta. The caller rejects keys that the schema lacks.
 */
export function applyJsonPatch(target: JsonObject, patch: unknown, subject: string): unknown {
  let patched: unknown = structuredClone(target);
  for (const [position, written] of validate(jsonPatchSchema, patch, { name: subject }).entries()) {
    const operation = structuredClone(written);
    const keys = pointerKeys(operation.path);
    if (operation.op !== 'remove' && operation.op !== 'test') {
      patched = withObjectsAlong(patched, keys.slice(0, -1));
      if (operation.op === 'replace' && isRecord(valueAt(patched, keys.slice(0, -1)))) operation.op = 'add';
    }
    try {
      patched = fastJsonPatch.applyOperation(patched, operation as Operation, true).newDocument;
    } catch (error) {
      const reason = (error as Error).message.split('\n')[0];
      const message = `In ${subject}, operation ${position + 1} ("${written.op}" at ${written.path}) failed: ${reason}.`;
      throw new FaultlineError('invalid-config', message, { key: String(position) });
    }
  }
  return patched;
}

/** Adds an empty object for each missing key on the way. A way through an array is left as it is. */
function withObjectsAlong(value: unknown, keys: string[]): unknown {
  if (keys.length === 0 || !isRecord(value)) return value;
  const [key, ...rest] = keys;
  const child = Object.hasOwn(value, key) ? value[key] : {};
  return { ...value, [key]: withObjectsAlong(child, rest) };
}
