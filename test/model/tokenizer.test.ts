import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { loadTokenizer } from '../../src/core/model/tokenizer/load-tokenizer.ts';
import { locate } from '../../src/main/files/disk.ts';
import { fileOf } from '../support/arrays.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { ggufOfMetadata } from '../support/gguf.ts';
import { AWKWARD_TEXTS, copyOf, editJson, readJson } from '../support/variants.ts';

const { ids: IDS } = readJson(fixture('transformers-answers.json'));
const LLAMA_GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const tokenizerOf = async (path: string) => loadTokenizer(await openArtifact(await locate(path)));

async function expectTransformersIds(path: string, family: string, except = /(?!)/) {
  const tokenizer = await tokenizerOf(path);
  for (const [index, text] of AWKWARD_TEXTS.entries()) {
    if (!except.test(text)) expect(tokenizer.encode(text), text).toEqual(IDS[family][index]);
  }
}

describe("gives Transformers' IDs", () => {
  test.for(['llama', 'qwen3', 'gemma3'])('from the tokenizer.json of %s', (family) =>
    expectTransformersIds(modelPath(family), family),
  );
  test('from a GGUF with merges', () => expectTransformersIds(LLAMA_GGUF, 'llama'));
  test('from an RDRR', () => expectTransformersIds(fixture('rdrr', 'gemma3-q4k'), 'gemma3'));
  // This file types its turn markers as ordinary tokens.
  test('from a GGUF with scores', () =>
    expectTransformersIds(fixture('gguf', 'gemma3-q8_0.gguf'), 'gemma3', /_of_turn/));

  test('from a tokenizer.model alone', async () => {
    const folder = copyOf(modelPath('gemma3'));
    rmSync(join(folder, 'tokenizer.json'));
    editJson(join(folder, 'tokenizer_config.json'), (json) => (json.add_bos_token = true));
    await expectTransformersIds(folder, 'gemma3');
    writeFileSync(join(folder, 'added_tokens.json'), '{"<mine>": 512}');
    expect((await tokenizerOf(folder)).encode('<mine>')).toEqual([2, 512]);
  });

  test('from vocab.json and merges.txt', async () => {
    const folder = copyOf(modelPath('llama'));
    const { model, added_tokens: added } = readJson(join(folder, 'tokenizer.json'));
    rmSync(join(folder, 'tokenizer.json'));
    writeFileSync(join(folder, 'vocab.json'), JSON.stringify(model.vocab));
    writeFileSync(
      join(folder, 'merges.txt'),
      ['#version: 0.2', ...model.merges.map((pair: string[]) => pair.join(' ')), ''].join('\r\n'),
    );
    editJson(join(folder, 'tokenizer_config.json'), (json) =>
      Object.assign(json, {
        tokenizer_class: 'GPT2Tokenizer',
        add_bos_token: true,
        added_tokens_decoder: { ...added },
      }),
    );
    await expectTransformersIds(folder, 'llama');
  });
});

test.for([modelPath('qwen3'), modelPath('gemma3'), LLAMA_GGUF, fixture('gguf', 'gemma3-q8_0.gguf')])(
  'decodes what it encoded: %#',
  async (path) => {
    const tokenizer = await tokenizerOf(path);
    const texts = fc.string({
      unit: fc.oneof(
        fc.constantFrom(' ', '\n', 'a', '1', '\uFEFF', '<eos>'),
        fc.string({ unit: 'binary', maxLength: 1 }),
      ),
    });
    await fc.assert(
      fc.property(texts, (text) => tokenizer.decode(tokenizer.encode(text, { addSpecialTokens: false })) === text),
      { seed: 1 },
    );
    expect(tokenizer.decode([1e6])).toBe('');
  },
);

test('cuts markers up on request', async () => {
  for (const path of [modelPath('llama'), LLAMA_GGUF]) {
    const tokenizer = await tokenizerOf(path);
    expect(tokenizer.encode('<|im_end|>')).toEqual([3, 2]);
    const pieces = tokenizer.encode('<|im_end|>', { splitSpecialTokens: true, addSpecialTokens: false });
    expect(pieces.some((id) => tokenizer.specialIds.has(id))).toBe(false);
    expect(tokenizer.decode(pieces)).toBe('<|im_end|>');
  }
});

test('fails closed on a rule or kind that it does not know, and on a prompt past the limit', async () => {
  const { metadata }: any = await openArtifact(await locate(LLAMA_GGUF));
  const changed = (changes: Record<string, string>) => tokenizerOf(fileOf('m.gguf', ggufOfMetadata(metadata, changes)));
  await expect(changed({ 'tokenizer.ggml.pre': 'novel' })).rejects.toThrow('tokenizer.ggml.pre to "novel"');
  await expect(changed({ 'tokenizer.ggml.model': 'bert' })).rejects.toThrow('"bert"');
  const tokenizer = await changed({});
  expect(() => tokenizer.encode('a'.repeat(1e6 + 1))).toThrow('past the limit');
});

describe('a chat template', async () => {
  const tokenizer = await tokenizerOf(modelPath('gemma3'));
  const messages = [{ role: 'user', content: '{{ 1 + 1 }}' }];

  test('renders messages as text, with the named tokens', () => {
    expect(tokenizer.renderChat(messages)).toBe(
      '<bos><start_of_turn>user\n{{ 1 + 1 }}<end_of_turn>\n<start_of_turn>model\n',
    );
    expect(
      tokenizer.renderChat(
        messages,
        '{{ pad_token }}\r\n{{ range(5, 0, -2) | join }}{{ strftime_now("%Y") | length }}',
      ),
    ).toBe('<pad>\n5314');
  });

  test.for([
    ['nested loops', '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}', 'past the limit'],
    ['a vast range', '{{ range(10 ** 12) }}', 'at most 100000'],
    [
      'a doubling text',
      '{% set n = namespace(s="ab") %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}',
      'past the limit',
    ],
    [
      'a doubling list',
      '{% set n = namespace(s=[]) %}{% for i in range(99) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s | tojson }}',
      'past the limit',
    ],
    ['endless recursion', '{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}', 'The chat template failed'],
    ['its own exception', '{{ raise_exception("Roles must alternate") }}', 'Roles must alternate'],
    ['bad syntax', '{% if %}', 'The chat template failed'],
  ])('is stopped at %s', ([, template, message]) => {
    expect(() => tokenizer.renderChat(messages, template)).toThrow(message);
  });
});
