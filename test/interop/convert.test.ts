import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import { decodeValues } from '../../src/core/formats/dtypes.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { valueCount } from '../../src/core/formats/shape.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { converted, errorsOf } from '../support/artifacts.ts';
import { CLI, FAMILIES, modelPath, PROMPT, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { relativeError } from '../support/variants.ts';
import { llamaCpp, PUBLISHED, python, run } from './transformers/record.ts';

const SMOLLM2 = 'hf:HuggingFaceTB/SmolLM2-135M-Instruct';
const NEW_TOKENS = 16;
const GREEDY_TEXT = `
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype="float32")
ids = tokenizer(sys.argv[2], return_tensors="pt").input_ids
output = model.generate(ids, max_new_tokens=${NEW_TOKENS}, do_sample=False, repetition_penalty=1.0)
print(tokenizer.decode(output[0, ids.shape[1]:], skip_special_tokens=True))
`;

const tool = (name: string, ...args: string[]) => run(join(llamaCpp!, name), args, { maxBuffer: 1 << 26 });

describe.skipIf(!llamaCpp)('our GGUF in llama.cpp', () => {
  test.for(
    FAMILIES.flatMap((family) => [
      [family, 'F16'],
      [family, 'Q8_0'],
    ]),
  )("%s in %s gives Transformers' tokens and logits", async ([family, type]) => {
    const folder = temporaryFolder();
    const file = await converted(modelPath(family), 'gguf', type);
    await tool('llama-debug', '-m', file, '-p', PROMPT, '-t', '1', '--save-logits', '--logits-output-dir', folder);
    const saved = (ending: string) => new Uint8Array(readFileSync(join(folder, `llamacpp-model${ending}`))).buffer;
    const [tokens, logits] = [new Int32Array(saved('-tokens.bin')), new Float32Array(saved('.bin'))];

    const { tensors } = await openArtifact(await locate(tracePath(family)));
    const read = async (name: string) => {
      const { dtype, shape, bytes } = tensors.get(name)!;
      return decodeValues(dtype, await bytes.read(0, bytes.size), valueCount(shape));
    };
    expect([...tokens]).toEqual([...(await read('tokens'))].slice(0, tokens.length));
    const expected = (await read('logits')).subarray(
      (tokens.length - 1) * logits.length,
      tokens.length * logits.length,
    );
    expect(relativeError(logits, expected)).toBeLessThan(type === 'F16' ? 2e-3 : 2e-2);
  });

  test.skipIf(!python)("SmolLM2 gives Transformers' greedy text", async () => {
    const [source, prompt] = [await resolveModelPath(SMOLLM2), 'The capital of France is'];
    const expected = await run(python!, ['-c', GREEDY_TEXT, source, prompt]);
    const options = ['-n', `${NEW_TOKENS}`, '-c', '128', '-t', '1', '--temp', '0', '-no-cnv', '--no-display-prompt'];
    const found = await tool(
      'llama-completion',
      '-m',
      await converted(source, 'gguf', 'F16'),
      '-p',
      prompt,
      ...options,
    );
    expect(expected.stdout.trim()).not.toBe('');
    expect(found.stdout.replace('[end of text]', '').trim()).toBe(expected.stdout.trim());
  });

  test.for(PUBLISHED)("llama-quantize's mixes of %s are intact against the source", async (against) => {
    const [f16, path] = [await converted(against, 'gguf', 'F16'), join(temporaryFolder(), 'quantized.gguf')];
    for (const mix of ['Q4_K_M', 'Q2_K', 'Q5_1']) {
      await tool('llama-quantize', f16, path, mix);
      expect(errorsOf(await runCheck({ path, against })), mix).toEqual([]);
    }
  });
});

test.for([...PUBLISHED, 'hf:google-bert/bert-base-uncased', 'hf:google-t5/t5-small'])(
  '%s is intact as published',
  async (path) => {
    expect(errorsOf(await runCheck({ path }))).toEqual([]);
  },
);

test.for([
  ['gguf', 'Q8_0'],
  ['rdrr', 'Q4_K'],
])('a conversion to %s that is killed at 20 moments is never complete', async ([to, type]) => {
  const source = modelPath('qwen2');
  const fingerprint = () =>
    readdirSync(source).map((name) =>
      createHash('sha256')
        .update(readFileSync(join(source, name)))
        .digest('hex'),
    );
  const before = fingerprint();
  const env = { ...process.env, FAULTLINE_HOME: temporaryFolder() };

  /** Kills it this long after its journal appears, and says for how long the journal was there. */
  async function convertFor(milliseconds: number) {
    const out = join(temporaryFolder(), 'out');
    const journal = to === 'gguf' ? `${out}.conversion-journal.json` : join(out, 'conversion-journal.json');
    const args = [
      'convert',
      source,
      '--to',
      to,
      '--type',
      type,
      '--out',
      out,
      ...(to === 'rdrr' ? ['--shard-size', '200000'] : []),
    ];
    const child = spawn(process.execPath, [CLI, ...args], { env, stdio: 'ignore' });
    const exit = once(child, 'exit');
    while (!existsSync(journal) && child.exitCode === null) await sleep(1);
    const start = performance.now();
    while (existsSync(journal) && child.exitCode === null && performance.now() - start < milliseconds) await sleep(1);
    const lasted = performance.now() - start;
    child.kill('SIGKILL');
    await exit;
    const keystone = to === 'gguf' ? out : join(out, 'manifest.json');
    return { out, lasted, wasCut: !existsSync(keystone) };
  }

  let { lasted } = await convertFor(Infinity);
  const random = seededRandom(3);
  for (let kills = 0; kills < 20;) {
    const attempt = await convertFor(random() * lasted);
    const result = await runCheck({ path: attempt.out, against: attempt.wasCut ? undefined : source });
    expect(result.verdict).toBe(attempt.wasCut ? 'damaged' : 'intact');
    if (attempt.wasCut) kills++;
    else lasted = attempt.lasted;
  }
  expect(fingerprint()).toEqual(before);
});
