/** @module-tag slow */
import { readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { roundToBf16 } from '../../src/core/compute/floats.ts';
import { encodeRows } from '../../src/core/convert/encode.ts';
import { packValues } from '../../src/core/formats/scan-values.ts';
import { WeightDifference } from '../../src/core/integrity/compare/difference.ts';
import { transpose } from '../../src/core/integrity/compare/matrix.ts';
import { roundingOf } from '../../src/core/integrity/compare/rounding.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel, errorsOf, gaussian, saveTensors, type Tensors } from '../support/artifacts.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { copyOf, editJson } from '../support/variants.ts';

const LLAMA = modelPath('llama');
const WIDTH = 256;
const [Q, O, GATE, UP] = ['self_attn.q_proj', 'self_attn.o_proj', 'mlp.gate_proj', 'mlp.up_proj'].map(
  (name) => `model.layers.1.${name}.weight`,
);
const NORM = 'model.layers.1.input_layernorm.weight';

const change = (name: string, edit: (values: Float32Array) => Float32Array) => (tensors: Tensors) => {
  tensors.get(name)!.data = edit(tensors.get(name)!.data);
};
const moveRows = (from: (row: number) => number) => (values: Float32Array) =>
  values.map((_, at) => values[from(Math.floor(at / WIDTH)) * WIDTH + (at % WIDTH)]);

const MISTAKES: [string, (tensors: Tensors) => void, string, string | undefined, string][] = [
  ['a square transpose', change(O, (values) => transpose(values, WIDTH)), O, 'transposed', 'transposed'],
  ['a transpose under the old shape', change(UP, (values) => transpose(values, WIDTH)), UP, 'transposed', 'transposed'],
  [
    'the other RoPE order',
    change(
      Q,
      moveRows((row) => (row & ~63) + ((row & 63) >> 1) + 32 * (row & 1)),
    ),
    Q,
    'permuted',
    'RoPE',
  ],
  [
    'two heads changing places',
    change(
      O,
      moveRows((row) => (row < 128 ? row ^ 64 : row)),
    ),
    O,
    'permuted',
    "source's row 64",
  ],
  [
    'rows that start at 1',
    change(
      UP,
      moveRows((row) => (row + 1) % 512),
    ),
    UP,
    'offset',
    'offset by one row',
  ],
  ['a sibling in its place', (tensors) => tensors.set(UP, tensors.get(GATE)!), UP, 'swapped', GATE],
  ['a norm with 1 added', change(NORM, (values) => values.map((value) => value + 1)), NORM, 'offset', 'offset by one'],
  [
    'a scale that 4-bit noise hides',
    change(UP, (values) => values.map((value) => value * 1.06)),
    UP,
    'scaled',
    'scaled by 1.0',
  ],
  ['one zero row', change(UP, (values) => values.fill(0, 300 * WIDTH, 301 * WIDTH)), UP, 'dropped', '(300)'],
  [
    'one wrong block',
    change(UP, (values) => (values.set(gaussian(32), 77 * WIDTH + 64), values)),
    UP,
    undefined,
    '1 row of 512 (77)',
  ],
];

describe.each(['F32', 'Q4_K'])('in %s', (type) => {
  test.each(MISTAKES)('%s is named', async (_, edit, tensor, pattern, words) => {
    const edited = await editedModel('llama', edit);
    const path = type === 'F32' ? edited : await converted(edited, 'rdrr', type);
    expect(errorsOf(await runCheck({ path, against: LLAMA }))).toMatchObject([
      { code: 'weight-mismatch', tensor, pattern, message: expect.stringContaining(words) },
    ]);
  });
});

describe('rounding explains', () => {
  const shapes: Record<string, (value: number, index: number) => number> = {
    'heavy tails': (value) => value ** 3 * 400,
    'a large channel': (value, index) => (index % 512 === 7 ? value * 3000 : value),
    'values too small for an F16 scale': (value, index) => value * 10 ** -(3 + ((index >> 9) % 20)),
    'values of one sign': (value) => 1 + value,
  };
  describe.each(['F16', 'Q8_0', 'Q4_K'] as const)('in %s', (dtype) => {
    test.each(Object.keys(shapes))('%s', (shape) => {
      const values = gaussian(64 * 512).map(shapes[shape]);
      const stored = { dtype, bytes: encodeRows(dtype, values, 512) };
      const difference = new WeightDifference(roundingOf(dtype)).addPacked(
        stored,
        packValues(values),
        { firstRow: 0, rowCount: 64 },
        512,
      );
      expect(difference).toMatchObject({ isExplained: true, badRows: [] });
    });
  });
});

describe('weights', () => {
  test('a detour through BF16 is only a warning', async () => {
    const against = await editedModel(
      'llama',
      change(UP, () => gaussian(512 * WIDTH)),
    );
    const path = await editedModel(
      'llama',
      change(UP, () => gaussian(512 * WIDTH).map(roundToBf16)),
    );
    const result = await runCheck({ path, against });
    expect(result.verdict).toBe('intact');
    expect(result.findings).toContainEqual(expect.objectContaining({ pattern: 'rounded', tensor: UP }));
  });

  test('an untied head that was lost is dropped', async () => {
    const path = await editedModel('llama', (tensors) => tensors.delete('lm_head.weight'));
    editJson(join(path, 'config.json'), (config) => (config.tie_word_embeddings = true));
    expect(errorsOf(await runCheck({ path, against: LLAMA }))).toMatchObject([
      { pattern: 'dropped', weight: 'lm_head.weight' },
    ]);
  });

  test('a tied head may be stored as a copy, and the vocabulary padded', async () => {
    const path = await editedModel('qwen3', (tensors) => {
      const { shape, data } = tensors.get('model.embed_tokens.weight')!;
      const padded = { shape: [shape[0] + 64, WIDTH], data: new Float32Array(data.length + 64 * WIDTH) };
      padded.data.set(data);
      tensors.set('model.embed_tokens.weight', padded).set('lm_head.weight', padded);
    });
    editJson(join(path, 'config.json'), (config) =>
      Object.assign(config, { tie_word_embeddings: false, vocab_size: config.vocab_size + 64 }),
    );
    expect(errorsOf(await runCheck({ path, against: modelPath('qwen3') }))).toEqual([]);
    expect(errorsOf(await runCheck({ path: modelPath('qwen3'), against: path }))).toEqual([]);
  });

  test("Gemma's 1 may be in the weights instead of the settings, but not in neither", async () => {
    const against = modelPath('gemma3');
    const withoutOffset = async (source: string) => {
      const path = await converted(source, 'rdrr', 'F16');
      rmSync(join(path, 'conversion-report.json'));
      editJson(
        join(path, 'manifest.json'),
        (manifest) => (manifest.inference.normalization.rmsNormWeightOffset = false),
      );
      return errorsOf(await runCheck({ path, against }));
    };
    const folded = await editedModel('gemma3', (tensors) => {
      for (const name of tensors.keys())
        if (name.endsWith('norm.weight')) change(name, (values) => values.map((value) => value + 1))(tensors);
    });
    expect(await withoutOffset(folded)).toEqual([]);
    expect(await withoutOffset(against)).toContainEqual(expect.objectContaining({ setting: 'finalNorm.weightOffset' }));
  });

  test('an unknown architecture is compared by tensor name', async () => {
    const save = (entries: [string, number][]) =>
      saveTensors(
        join(temporaryFolder(), 'model.safetensors'),
        new Map(entries.map(([name, seed]) => [name, { shape: [8, 64], data: gaussian(512, seed) }])),
      );
    const result = await runCheck({
      path: save([
        ['a', 1],
        ['b', 3],
      ]),
      against: save([
        ['a', 1],
        ['b', 2],
        ['c', 3],
        ['rotary.inv_freq', 4],
      ]),
    });
    expect(errorsOf(result)).toMatchObject([
      { tensor: 'b', pattern: 'swapped' },
      { tensor: 'c', pattern: 'dropped' },
    ]);
    expect(result.skipped.join()).toMatch(/rotary\.inv_freq.*compared by name/);
  });

  test('a mask of minus infinity is not compared', async () => {
    const path = saveTensors(
      join(temporaryFolder(), 'model.safetensors'),
      new Map([
        ['a', { shape: [8, 64], data: gaussian(512) }],
        ['h.0.attn.mask', { shape: [2, 2], data: Float32Array.of(0, -Infinity, 0, 0) }],
      ]),
    );
    const result = await runCheck({ path, against: path });
    expect(errorsOf(result)).toEqual([]);
    expect(result.skipped.join()).toContain('h.0.attn.mask');
  });

  test('a tensor of an unknown type is skipped, not taken for dropped', async () => {
    const path = copyOf(fixture('rdrr', 'gemma3-q4k'));
    editJson(join(path, 'manifest.json'), ({ tensors }) => (tensors[UP].sourceTransform = { kind: 'int4' }));
    const result = await runCheck({ path, against: modelPath('gemma3') });
    expect(errorsOf(result)).toEqual([]);
    expect(result.skipped).toContainEqual(expect.stringContaining(UP));
  });

  test('a checkpoint that keeps its scales in an unknown way is compared only with its like', async () => {
    const path = await editedModel('llama', (tensors) => {
      change(UP, (values) => values.map((value) => value * 64))(tensors);
      tensors.set(`${UP}_scale`, { shape: [1], data: Float32Array.of(1 / 64) });
    });
    editJson(join(path, 'config.json'), (config) => (config.quantization_config = { quant_method: 'quanto' }));
    await expect(runCheck({ path, against: LLAMA })).rejects.toMatchObject({ code: 'unsupported-setting' });
    expect(errorsOf(await runCheck({ path, against: path }))).toEqual([]);
  });

  test('a damaged source is refused', async () => {
    const against = copyOf(LLAMA);
    truncateSync(join(against, 'model.safetensors'), 500_000);
    await expect(runCheck({ path: LLAMA, against })).rejects.toMatchObject({ code: 'damaged-artifact' });
  });
});

test.each<[string, object, string]>([
  ['rope.theta', { rope_theta: 10_000 }, 'error'],
  ['rope.scaling', { rope_scaling: null }, 'error'],
  ['ffn.activation', { hidden_act: 'gelu' }, 'error'],
  ['maxPositions', { max_position_embeddings: 256 }, 'warning'],
])('a change of %s is found through GGUF', async (setting, patch, severity) => {
  const against = copyOf(LLAMA);
  editJson(join(against, 'config.json'), (config) => Object.assign(config, patch));
  const { findings } = await runCheck({ path: await converted(LLAMA, 'gguf', 'F16'), against });
  expect(findings).toContainEqual(expect.objectContaining({ code: 'setting-mismatch', setting, severity }));
});

describe('the tokenizer', () => {
  const inJson = (edit: (tokenizer: any) => void) => (folder: string) => editJson(join(folder, 'tokenizer.json'), edit);
  const template = (folder: string) => join(folder, 'chat_template.jinja');
  const swapTwoTokens = ({ model: { vocab } }: any) => ([vocab.a, vocab.b] = [vocab.b, vocab.a]);

  test.each<[string, (folder: string) => void]>([
    ['vocabulary differs in 2 tokens', inJson(swapTwoTokens)],
    [
      'is cut into pieces',
      inJson(
        (json) => (json.added_tokens = json.added_tokens.filter(({ content }: any) => content !== '<|im_start|>')),
      ),
    ],
    ['adds nothing to every text', inJson((json) => (json.post_processor = null))],
    ['test texts get other token IDs', inJson((json) => (json.model.merges = json.model.merges.slice(0, 20)))],
    [
      'chat template renders',
      (folder) =>
        writeFileSync(template(folder), `${readFileSync(template(folder), 'utf8')} `.replace('assistant', 'model')),
    ],
    ['chat template was dropped', (folder) => rmSync(template(folder))],
  ])('%s', async (words, edit) => {
    const path = copyOf(LLAMA);
    edit(path);
    expect(errorsOf(await runCheck({ path, against: LLAMA }))).toMatchObject([
      { code: 'tokenizer-mismatch', message: expect.stringContaining(words) },
    ]);
  });
});
