import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openModel } from '../../src/main/models/resolve.ts';
import { ensureBuilt } from '../support/build.ts';
import { modelPath, ROOT } from '../support/fixtures.ts';
import { harness, useFreshHome } from '../support/harness.ts';
import { copyOf, editJson } from '../support/variants.ts';

const PROMPT = 'Ada has a green owl and on day twelve they met Kai at the old bridge!';

useFreshHome();

function modelThatBacktracks() {
  const model = copyOf(modelPath('llama'));
  editJson(join(model, 'tokenizer.json'), (json) => {
    const split = { type: 'Split', pattern: { Regex: String.raw`(\w+\s?)+$` }, behavior: 'Isolated', invert: false };
    json.pre_tokenizer = { type: 'Sequence', pretokenizers: [split, json.pre_tokenizer] };
  });
  return model;
}

test("a tokenizer's regular expression is stopped, and its file named", async () => {
  const tokenizer = await (await openModel(modelThatBacktracks())).tokenizer();
  expect(() => tokenizer.encode(PROMPT)).toThrow(/tokenizer\.json: it gave no answer in 3 s/);
  expect(tokenizer.decode(tokenizer.encode('Ada', { addSpecialTokens: false }))).toBe('Ada');
});

test('it is stopped in a browser too', async () => {
  ensureBuilt('renderer');
  const run = harness('debug', {
    request: { modelId: modelThatBacktracks(), inferenceInput: { prompt: PROMPT } },
    run: { surface: 'browser', browser: { channel: 'chrome' } },
  });
  await expect(run).rejects.toMatchObject({ code: 'unsupported-tokenizer' });
}, 300_000);

test.skipIf(process.platform === 'win32')('Ctrl-C ends it long before its limit', async () => {
  const script = String.raw`
    import { writeSync } from 'node:fs';
    import { withinTime } from './src/core/time-limit.ts';
    process.on('SIGINT', () => console.log('heard'));
    const work = () => writeSync(1, 'begun\n') && /(\w+\s?)+$/.test(process.argv[1]);
    try { withinTime(work, { milliseconds: 100_000 }); } catch (error) { console.log(error.code); }`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, PROMPT], { cwd: ROOT });
  let printed = '';
  child.stdout.on('data', (text) => (printed += text));
  await once(child.stdout, 'data');
  child.kill('SIGINT');
  await once(child, 'close');
  expect(printed).toBe('begun\nheard\ncancelled\n');
});
