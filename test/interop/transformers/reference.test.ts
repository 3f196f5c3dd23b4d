// Transformers as the reference. `npm run bench:architectures` covers every causal LM type.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openArtifact } from '../../../src/core/formats/open-artifact.ts';
import { locate } from '../../../src/main/files/disk.ts';
import { resolveModelPath } from '../../../src/main/models/resolve.ts';
import { diagnosisOf } from '../../support/diagnosis.ts';
import { fixture, modelPath, PROMPT, temporaryFolder } from '../../support/fixtures.ts';
import { editedGguf } from '../../support/gguf.ts';
import { python, run } from './record.ts';

const MINILM = 'hf:sentence-transformers/all-MiniLM-L6-v2';

describe.skipIf(!python)('an embedding model', () => {
  test('gets the cause of each usual mistake, from its layers, its vector alone or a padded batch', async () => {
    const folder = temporaryFolder();
    await run(python!, [join(import.meta.dirname, 'encoder_runs.py'), await resolveModelPath(MINILM, {}), folder]);
    const all = ['correct', 'pooling', 'token-types', 'padding-mask'];
    for (const [kind, names] of Object.entries({ layers: all, vector: all, batch: all.slice(0, 2) })) {
      for (const name of names) {
        const result = await diagnosisOf({ candidate: join(folder, `${name}.${kind}.safetensors`), reference: MINILM });
        const found = result.causes.find(({ confirmed }) => confirmed)?.id ?? result.verdict;
        expect.soft(found, `${kind}: ${result.summary}`).toBe(name === 'correct' ? 'match' : name);
      }
    }
  });
});

describe.skipIf(!python)('a router that takes its experts one at a time', () => {
  test('raises no alarm at a near tie in BF16', async () => {
    const folder = temporaryFolder();
    const recorder = join(import.meta.dirname, '../../../bench/architectures/record_runs.py');
    // With this seed, one token's tie falls the other way in layer 3.
    await run(python!, ['-B', recorder, folder, '2', '^phimoe$']);
    const [candidate, reference] = ['correct.safetensors', 'model'].map((name) => join(folder, 'phimoe', name));
    expect((await diagnosisOf({ candidate, reference })).verdict).toBe('match');
  });
});

describe.skipIf(!python)('a GGUF that is paired with its source', () => {
  const file = fixture('gguf', 'llama-q4_k_m.gguf');
  const diagnosed = (candidate: string) =>
    diagnosisOf({ candidate, reference: modelPath('llama'), referenceEngine: 'transformers', prompt: PROMPT });

  test('matches', async () => {
    expect(await diagnosed(file)).toMatchObject({ verdict: 'match', reference: { engine: 'transformers' } });
  });

  test('runs with its own settings', async () => {
    const { causes, classification } = await diagnosed(await editedGguf(file, { 'llama.rope.freq_base': 500 }));
    expect(causes[0]).toMatchObject({ id: 'rope-theta', confirmed: true });
    expect(classification).toBe('artifact');
  });

  test('runs with its own weights', async () => {
    const [{ offset, size }] = (await openArtifact(await locate(file))).tensors.get('blk.1.ffn_norm.weight')!.spans;
    const [bytes, path] = [readFileSync(file), join(temporaryFolder(), 'edited.gguf')];
    for (let at = offset; at < offset + size; at += 4) bytes.writeFloatLE(Math.sin(at), at);
    writeFileSync(path, bytes);
    const { causes, firstDivergence } = await diagnosed(path);
    expect(firstDivergence).toMatchObject({ boundary: 'ffn_input', layer: 1 });
    expect(causes[0]).toMatchObject({ id: 'weight-corrupt', confirmed: true });
  });
});
