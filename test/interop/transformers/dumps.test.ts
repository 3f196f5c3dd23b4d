import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { diagnosisOf, findingOf } from '../../support/diagnosis.ts';
import { modelPath, temporaryFolder } from '../../support/fixtures.ts';
import { python, run } from './record.ts';

test.skipIf(!python)("padded batches that Transformers' users save match, and show a planted fault", async () => {
  const models = ['llama', 'gemma3', 'gpt2'].map((family) => modelPath(family));
  const out = temporaryFolder();
  await run(python!, [join(import.meta.dirname, 'dumps.py'), out, ...models]);
  for (const [number, reference] of models.entries()) {
    const folder = join(out, String(number));
    const sound = readdirSync(folder).filter((name) => name.startsWith('sound'));
    expect(sound).toHaveLength(6);
    for (const name of sound) {
      const { batch, summary } = await diagnosisOf({ candidate: join(folder, name), reference });
      expect
        .soft(batch?.rows, `${reference} ${name}: ${summary}`)
        .toMatchObject([{ verdict: 'match' }, { verdict: 'match' }]);
    }
    const faulty = await diagnosisOf({ candidate: join(folder, 'relu-in-layer-1.safetensors'), reference });
    expect(findingOf(faulty).at(-1), reference).toBe('activation');
  }
});
