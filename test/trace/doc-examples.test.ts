import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { importTrace, parseNameMap } from '../../src/core/importers/import-trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { fileOf } from '../support/arrays.ts';
import { EXAMPLE_TRACE, examplesIn } from '../support/doc-examples.ts';

test("the manual's JavaScript writes a trace", async () => {
  const { writeTrace } = await import(pathToFileURL(fileOf('example.mjs', examplesIn('js')[0])).href);
  const blob: Blob = writeTrace([3, 9], { embeddings: Float32Array.of(0.5, -1), logits: Float32Array.of(1, 2, 3, 4) });
  expect(await importTrace(await locate(fileOf('run', await blob.bytes())))).toEqual(EXAMPLE_TRACE);
});

test("the manual's name map is valid", () => {
  expect(parseNameMap(JSON.parse(examplesIn('json')[0]))).toHaveProperty('ids', 'tokens');
});
