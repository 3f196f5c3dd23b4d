import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { diagnosisOf, findingOf } from '../../support/diagnosis.ts';
import { modelPath, temporaryFolder } from '../../support/fixtures.ts';
import { modelWith } from '../../support/variants.ts';
import { python, run } from '../transformers/record.ts';

const has = (module: string) =>
  !!python && spawnSync(python, ['-c', `import importlib.util as u; assert u.find_spec('${module}')`]).status === 0;

async function made(job: string) {
  const folder = temporaryFolder();
  await run(python!, ['-B', join(import.meta.dirname, 'make_runs.py'), job, modelPath('llama'), folder]);
  return folder;
}

test.skipIf(!has('onnxruntime'))('a decoder in ONNX matches, and a softmax on the wrong axis is located', async () => {
  const folder = await made('onnx');
  const diagnose = (name: string) =>
    diagnosisOf({ candidate: join(folder, name), reference: 'demo', with: 'onnx', engine: undefined });
  for (const name of ['correct.onnx', 'merged.onnx']) {
    expect(await diagnose(name)).toMatchObject({
      verdict: 'match',
      coverage: { boundariesCompared: 30, decodeRows: 4 },
    });
  }
  const wrong = await diagnose('softmax.onnx');
  expect(findingOf(wrong)).toEqual(['attention_output', 1]);
  expect(wrong.nextProbe?.reason).toContain('/layers.1/self_attn/o_proj/MatMul');
  expect(await diagnose('dynamic.onnx')).toMatchObject({ firstDivergence: null, candidate: { weights: 'int8' } });
  await expect(diagnose('static.onnx')).rejects.toThrow('quantized statically');
});

test.skipIf(!has('mlx_lm'))('MLX matches, and with the other RoPE pairing is named', async () => {
  const request = { reference: 'demo', with: 'mlx', engine: undefined, model: 'demo' } as const;
  expect(await diagnosisOf({ ...request, candidate: 'demo' })).toMatchObject({
    verdict: 'match',
    candidate: { precision: 'bf16' },
    coverage: { boundariesCompared: 33, decodeRows: 4 },
  });
  const wrong = await diagnosisOf({ ...request, candidate: modelWith('llama', { rope_traditional: true }) });
  expect(findingOf(wrong)).toEqual(['q_post_rope', 0, 'rope-pairing']);
});

test.skipIf(!python)('a PyTorch module with names of its own is recorded, and its fault named', async () => {
  const folder = await made('modules');
  const diagnose = (name: string) => diagnosisOf({ candidate: join(folder, `${name}.safetensors`), reference: 'demo' });
  expect(await diagnose('correct')).toMatchObject({ verdict: 'match', coverage: { boundariesCompared: 17 } });
  expect(findingOf(await diagnose('gelu'))).toEqual(['ffn_output', 1, 'activation']);
});
