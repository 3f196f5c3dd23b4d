import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { readWhole } from '../../src/core/model/weight.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { locate } from '../../src/main/files/disk.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { familyPath } from '../support/families.ts';
import { PACKED_SOURCE, type RawTensor } from '../support/packed-models.ts';
import { copyOf, editJson } from '../support/variants.ts';

const QUANTIZATION = {
  quant_method: 'compressed-tensors',
  config_groups: { group_0: { weights: { num_bits: 8, strategy: 'tensor' } } },
};

async function inInt8(source: string) {
  const tensors: (RawTensor & { name: string })[] = [];
  for (const [name, tensor] of (await openArtifact(await locate(source))).tensors) {
    const { dtype, shape, bytes } = tensor;
    if (!/(proj.*|\.w[123])\.weight$/.test(name) || shape.length !== 2) {
      tensors.push({ name, dtype, shape, data: await bytes.read(0, bytes.size) });
      continue;
    }
    const values = await readWhole(storedWeight(name, tensor));
    const scale = values.reduce((peak, value) => Math.max(peak, Math.abs(value)), 0) / 127;
    const codes = Int8Array.from(values, (value) => Math.round(value / scale));
    tensors.push(
      { name, dtype: 'I8', shape, data: new Uint8Array(codes.buffer) },
      { name: `${name}_scale`, dtype: 'F32', shape: [1], data: new Uint8Array(Float32Array.of(scale).buffer) },
    );
  }
  const path = copyOf(source);
  writeFileSync(join(path, 'model.safetensors'), writeSafetensors(tensors));
  editJson(join(path, 'config.json'), (config) => (config.quantization_config = QUANTIZATION));
  return path;
}

test.each(['deepseek-v3', 'gemma4', 'qwen3-5', 'lfm2'])('%s in eight bits matches, with a usual loss', async (name) => {
  const reference = copyOf(familyPath(name));
  cpSync(join(PACKED_SOURCE, 'tokenizer.json'), join(reference, 'tokenizer.json'));
  const result = await diagnosisOf({
    candidate: await inInt8(reference),
    reference,
    prompt: 'Ada has',
    decodeSteps: 0,
  });
  expect(result, result.summary).toMatchObject({ verdict: 'match', quality: { usual: { isUsual: true } } });
});
