import { rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { changeSince, stampFiles } from '../../src/main/files/stamp.ts';
import { flipBit } from '../support/artifacts.ts';
import { modelPath } from '../support/fixtures.ts';
import { copyOf } from '../support/variants.ts';

test('a stamp names the files that were rewritten, removed or added', async () => {
  const folder = copyOf(modelPath('gpt2'));
  const weights = join(folder, 'model.safetensors');
  utimesSync(weights, 1000, 1000);
  const stamps = [await stampFiles(folder)];
  writeFileSync(join(folder, '.DS_Store'), '');
  expect(await changeSince(stamps)).toBeNull();

  // File times move in ticks of a few milliseconds.
  await setTimeout(20);
  flipBit(weights, 9000);
  utimesSync(weights, 1000, 1000);
  rmSync(join(folder, 'tokenizer.json'));
  writeFileSync(join(folder, 'extra.safetensors'), '');
  expect(await changeSince(stamps)).toBe(
    'model.safetensors has changed; tokenizer.json is gone; extra.safetensors is new',
  );
  rmSync(folder, { recursive: true });
  expect(await changeSince(stamps)).toBe(`${folder} is gone`);
});

test('the stamp of one file covers the config that is read with it, and no other neighbour', async () => {
  const folder = copyOf(modelPath('gpt2'));
  const stamps = [await stampFiles(join(folder, 'model.safetensors'))];
  writeFileSync(join(folder, 'run.log'), '');
  expect(await changeSince(stamps)).toBeNull();
  writeFileSync(join(folder, 'config.json'), '{}');
  expect(await changeSince(stamps)).toBe('config.json has changed');
});
