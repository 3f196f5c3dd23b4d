import { writeGgufHeader, type GgufField } from '../../src/core/convert/gguf/header.ts';
import type { GgufValue } from '../../src/core/formats/artifact.ts';

function fieldOf(key: string, value: GgufValue): GgufField {
  const [first] = [value].flat();
  if (typeof first !== 'number') return [typeof first === 'boolean' ? 'bool' : 'string', value];
  if (/token_type$/.test(key)) return ['i32', value];
  return [/scores|epsilon|freq_base|factor|softcapping/.test(key) ? 'f32' : 'u32', value];
}

/** A GGUF file of metadata alone, with `changes` made. Undefined removes a key. */
export function ggufOfMetadata(metadata: Map<string, GgufValue>, changes: Record<string, GgufValue | undefined> = {}) {
  const entries = [...new Map([...metadata, ...Object.entries(changes)])];
  return writeGgufHeader(
    new Map(entries.flatMap(([key, value]) => (value === undefined ? [] : [[key, fieldOf(key, value)]]))),
    [],
  );
}
