import { isRecord, valueAt, type JsonObject } from '../formats/json.ts';
import { jsonPatchSchema } from './json-patch.ts';
import { DEFAULT_RUNTIME_CONFIG, runtimeConfigSchema } from './runtime-schema.ts';
import { toJsonSchema, type JsonSchema } from './validate.ts';

/** For an editor: the JSON Schema of a runtime patch in either form, with descriptions and defaults. */
export function runtimePatchJsonSchema(): JsonObject {
  const merge = asMergePatch(toJsonSchema(runtimeConfigSchema), DEFAULT_RUNTIME_CONFIG);
  // The keywords for objects and for arrays do not meet, so one schema serves both without an anyOf to blur its errors.
  return { ...merge, type: ['object', 'array'], items: toJsonSchema(jsonPatchSchema).items };
}

/** No key is required, and each may be null. Arrays are replaced whole, so their items keep their schema. */
function asMergePatch(schema: JsonSchema, defaults: unknown): JsonObject {
  const patch: JsonObject = { ...schema, required: undefined };
  if (schema.properties) {
    const entries = Object.entries(schema.properties).map(([key, child]) => [
      key,
      asMergePatch(child as JsonSchema, valueAt(defaults, [key])),
    ]);
    patch.properties = Object.fromEntries(entries);
  }
  if (isRecord(schema.additionalProperties)) {
    patch.additionalProperties = asMergePatch(schema.additionalProperties, undefined);
  }
  if (defaults !== undefined && !isRecord(defaults)) patch.default = defaults;
  if (schema.type) patch.type = [schema.type, 'null'].flat();
  if (schema.enum) patch.enum = [...schema.enum, null];
  if (schema.anyOf) patch.anyOf = [...schema.anyOf, { type: 'null' }];
  return patch;
}
