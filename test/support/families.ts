import { readdirSync } from 'node:fs';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { fixture } from './fixtures.ts';

/** The tiny random checkpoints that fixtures/families/generate.py writes. They have no tokenizer. */
export const FAMILY_FIXTURES = readdirSync(fixture('families')).flatMap(
  (name) => /^(.*)\.trace\.safetensors$/.exec(name)?.[1] ?? [],
);

export function familyPath(name: string) {
  return fixture('families', name);
}

export function familyGguf(name: string) {
  return fixture('families', 'gguf', `${name}.gguf`);
}

/** Transformers' trace of one, at every boundary. */
export async function familyTrace(name: string) {
  return readTraceFile(await fileSource(`${familyPath(name)}.trace.safetensors`));
}
