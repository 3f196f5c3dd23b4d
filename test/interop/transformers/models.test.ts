import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createCpuEngine } from '../../../src/core/reference/cpu-engine.ts';
import { captureTrace } from '../../../src/core/runtime/capture.ts';
import { GREEDY } from '../../../src/core/runtime/sampling.ts';
import { readTraceFile } from '../../../src/core/trace/trace-file.ts';
import { captureWithTransformers } from '../../../src/main/capture/transformers.ts';
import { fileSource } from '../../../src/main/files/disk.ts';
import { openModel, resolveModelPath } from '../../../src/main/models/resolve.ts';
import { fixture, modelPath, PROMPT, temporaryFolder } from '../../support/fixtures.ts';
import { recordRun, worstRow } from '../../support/recordings.ts';
import { modelWith, SETTINGS_VARIANTS } from '../../support/variants.ts';
import { PUBLISHED, python, record } from './record.ts';

const SIZES = {
  vocab_size: 512,
  hidden_size: 32,
  intermediate_size: 48,
  num_hidden_layers: 3,
  num_attention_heads: 4,
  num_key_value_heads: 2,
};
const VISION = {
  hidden_size: 16,
  intermediate_size: 16,
  num_hidden_layers: 1,
  num_attention_heads: 2,
  image_size: 28,
  patch_size: 14,
};
const QWEN3_5 = {
  text_config: {
    ...SIZES,
    head_dim: 16,
    full_attention_interval: 2,
    linear_num_key_heads: 2,
    linear_num_value_heads: 4,
    linear_key_head_dim: 8,
    linear_value_head_dim: 8,
  },
  vision_config: {
    hidden_size: 16,
    intermediate_size: 16,
    depth: 1,
    num_heads: 2,
    out_hidden_size: 32,
    patch_size: 2,
    num_position_embeddings: 4,
  },
};
const EXPERTS = {
  num_experts: 4,
  num_experts_per_tok: 2,
  moe_intermediate_size: 16,
  shared_expert_intermediate_size: 16,
};
const mistral3 = (model_type: string) => ({
  model_type: 'mistral3',
  text_config: { ...SIZES, model_type, head_dim: 8 },
  vision_config: { ...VISION, model_type: 'pixtral' },
});
const RANDOM_MODELS = {
  'Llama with biases, in F16 shards': [
    { ...SIZES, model_type: 'llama', attention_bias: true, mlp_bias: true, head_dim: 16 },
    'f16',
  ],
  'Mistral in F32 shards': [{ ...SIZES, model_type: 'mistral', sliding_window: 7, hidden_act: 'relu2' }, 'f32'],
  'Qwen3 with biases, untied': [{ ...SIZES, model_type: 'qwen3', attention_bias: true, head_dim: 12 }, 'bf16'],
  'Gemma 2 with its defaults': [{ ...SIZES, model_type: 'gemma2', head_dim: 8, sliding_window: 9 }, 'f32'],
  'multimodal Gemma 3': [
    {
      model_type: 'gemma3',
      text_config: { ...SIZES, head_dim: 8, sliding_window: 9, sliding_window_pattern: 2 },
      vision_config: VISION,
      mm_tokens_per_image: 4,
    },
    'bf16',
  ],
  'multimodal Qwen3.5': [{ ...QWEN3_5, model_type: 'qwen3_5' }, 'bf16'],
  'multimodal Qwen3.5-MoE': [
    { ...QWEN3_5, model_type: 'qwen3_5_moe', text_config: { ...QWEN3_5.text_config, ...EXPERTS } },
    'bf16',
  ],
  'multimodal Gemma 4': [
    {
      model_type: 'gemma4',
      text_config: {
        ...SIZES,
        head_dim: 8,
        global_head_dim: 16,
        sliding_window: 9,
        hidden_size_per_layer_input: 8,
        vocab_size_per_layer_input: 512,
      },
      vision_config: { ...VISION, num_key_value_heads: 2, head_dim: 8, position_embedding_size: 4 },
    },
    'bf16',
  ],
  'Mistral 3 around a Mistral': [mistral3('mistral'), 'bf16'],
  'Mistral 3 around a Ministral 3, untied': [{ ...mistral3('ministral3'), tie_word_embeddings: false }, 'bf16'],
  'LFM2-VL': [
    {
      model_type: 'lfm2_vl',
      text_config: {
        ...SIZES,
        model_type: 'lfm2',
        layer_types: ['conv', 'full_attention', 'conv'],
        block_multiple_of: 16,
      },
      vision_config: { ...VISION, model_type: 'siglip2_vision_model' },
      projector_hidden_size: 16,
    },
    'bf16',
  ],
  'GPT-2 with a narrow FFN, untied': [
    { model_type: 'gpt2', vocab_size: 512, n_embd: 32, n_head: 2, n_layer: 2, n_inner: 40, tie_word_embeddings: false },
    'f32',
  ],
};

async function compare(model: string, tracePath: string) {
  const trace = await readTraceFile(await fileSource(tracePath));
  const ours = await recordRun(createCpuEngine(await openModel(model)), trace.tokens!, trace.metadata.promptTokens!);
  return { trace, ours };
}

async function expectAllToAgree(models: Record<string, string>, job = {}) {
  const folder = temporaryFolder();
  const traces = Object.values(models).map((model, index) => ({
    model,
    prompt: PROMPT,
    out: join(folder, `${index}`),
  }));
  await record({ ...job, traces });
  for (const [index, name] of Object.keys(models).entries()) {
    const { trace, ours } = await compare(traces[index].model, traces[index].out);
    expect.soft(trace.recordings.size, name).toBeGreaterThan(18);
    expect.soft(worstRow(ours, trace.recordings).error, name).toBeLessThan(1e-4);
  }
}

describe.skipIf(!python)('the CPU reference against Transformers', () => {
  test('agrees on settings that the tiny models lack', async () => {
    const variants = Object.entries(SETTINGS_VARIANTS);
    await expectAllToAgree(
      Object.fromEntries(variants.map(([name, { base, config, remove }]) => [name, modelWith(base, config, remove)])),
    );
  });

  test('agrees on random models as Transformers saves them', async () => {
    const random = Object.values(RANDOM_MODELS).map(([config, dtype]) => ({
      folder: temporaryFolder(),
      config,
      dtype,
    }));
    for (const { folder } of random) {
      for (const file of ['tokenizer.json', 'tokenizer_config.json'])
        cpSync(fixture('models', 'qwen3', file), join(folder, file));
    }
    await expectAllToAgree(
      Object.fromEntries(Object.keys(RANDOM_MODELS).map((name, index) => [name, random[index].folder])),
      { random },
    );
  });

  test("agrees with a Recorder around the user's own generate()", async () => {
    const out = join(temporaryFolder(), 'trace');
    await record({ generations: [{ model: modelPath('llama'), prompt: PROMPT, out }] });
    const { trace, ours } = await compare(modelPath('llama'), out);
    expect(trace.recordings.get('logits')!.rows).toEqual([22, 23, 24, 25]);
    trace.recordings.delete('logits');
    expect(worstRow(ours, trace.recordings).error).toBeLessThan(1e-4);
  });

  test.for(PUBLISHED)('agrees on %s at every boundary and row, and in 16 greedy tokens', async (name, { annotate }) => {
    const model = await openModel(name);
    const tokenizer = await model.tokenizer();
    const messages = tokenizer.chatTemplate
      ? [{ role: 'user', content: 'Tell me about the 12 owls of Oslo.' }]
      : undefined;
    const request = {
      prompt: messages ? tokenizer.renderChat(messages) : PROMPT,
      messages,
      decodeSteps: 16,
      sampling: GREEDY,
    };
    const theirs = await captureWithTransformers(await resolveModelPath(name), request);
    const ours = await captureTrace(createCpuEngine(model), model, request);
    const worst = worstRow(ours.recordings, theirs.recordings);
    await annotate(`Worst row: ${JSON.stringify(worst)}`);
    expect(theirs.tokens!.length - theirs.metadata.promptTokens!).toBe(16);
    expect(ours.tokens).toEqual(theirs.tokens);
    expect([...theirs.recordings.keys()].sort()).toEqual([...ours.recordings.keys()].sort());
    expect(theirs.metadata).toMatchObject({
      prompt: request.prompt,
      sampling: GREEDY,
      nextToken: ours.metadata.nextToken,
    });
    expect(worst.error).toBeLessThan(1e-3);
  });

  test('captures in BF16, and says so', async () => {
    const request = { prompt: PROMPT, decodeSteps: 0, sampling: GREEDY, continuation: [9, 8] };
    const trace = await captureWithTransformers(modelPath('qwen2'), request, { precision: 'bf16' });
    const ours = await recordRun(createCpuEngine(await openModel(modelPath('qwen2'))), trace.tokens!, 24);
    expect(trace.tokens!.slice(-2)).toEqual([9, 8]);
    expect(trace.metadata).toEqual({
      runtime: expect.stringContaining('transformers'),
      prompt: PROMPT,
      promptTokens: 24,
      precision: 'bf16',
      order: expect.arrayContaining([...trace.recordings.keys()]),
    });
    expect(worstRow(ours, trace.recordings).error).toBeGreaterThan(1e-3);
    expect(worstRow(ours, trace.recordings).error).toBeLessThan(0.1);
  });
});
