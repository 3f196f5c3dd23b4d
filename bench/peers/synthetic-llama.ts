import { createHash } from 'node:crypto';
import { closeSync, copyFileSync, fsyncSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { f32ToBf16 } from '../../src/core/compute/floats.ts';
import { seededRandom } from '../../src/core/compute/random.ts';
import { once } from '../../src/core/once.ts';
import { valueCount } from '../../src/core/formats/shape.ts';
import { modelPath } from '../../test/support/fixtures.ts';

/** TinyLlama's shapes. Size is set by the number of layers. */
const CONFIG = {
  architectures: ['LlamaForCausalLM'],
  model_type: 'llama',
  hidden_size: 2048,
  intermediate_size: 5632,
  num_attention_heads: 32,
  num_key_value_heads: 4,
  vocab_size: 32_000,
  max_position_embeddings: 2048,
  hidden_act: 'silu',
  rms_norm_eps: 1e-5,
  rope_theta: 10_000,
  tie_word_embeddings: true,
  bos_token_id: 3,
  eos_token_id: 0,
  torch_dtype: 'bfloat16',
};

interface Tensor {
  name: string;
  shape: number[];
}

const bytesOf = (tensors: Tensor[]) => tensors.reduce((sum, { shape }) => sum + 2 * valueCount(shape), 0);

const { hidden_size: hidden, intermediate_size: intermediate } = CONFIG;
const OUTSIDE_LAYERS: Tensor[] = [
  { name: 'model.embed_tokens.weight', shape: [CONFIG.vocab_size, hidden] },
  { name: 'model.norm.weight', shape: [hidden] },
];

function layerTensors(layer: number): Tensor[] {
  const kvWidth = (hidden / CONFIG.num_attention_heads) * CONFIG.num_key_value_heads;
  return Object.entries({
    input_layernorm: [hidden],
    'self_attn.q_proj': [hidden, hidden],
    'self_attn.k_proj': [kvWidth, hidden],
    'self_attn.v_proj': [kvWidth, hidden],
    'self_attn.o_proj': [hidden, hidden],
    post_attention_layernorm: [hidden],
    'mlp.gate_proj': [intermediate, hidden],
    'mlp.up_proj': [intermediate, hidden],
    'mlp.down_proj': [hidden, intermediate],
  }).map(([module, shape]) => ({ name: `model.layers.${layer}.${module}.weight`, shape }));
}

/** Gaussian values. Tensors are runs of these from random places, which is far quicker than drawing each value. */
const pool = once(() => {
  const random = seededRandom(1);
  const gaussian = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  return new Uint16Array(2 ** 22).map(() => f32ToBf16(0.02 * gaussian()));
});

function* valuesOf({ shape }: Tensor, random: () => number): Generator<Uint16Array> {
  if (shape.length === 1) return yield new Uint16Array(shape[0]).map(() => f32ToBf16(0.5 + random()));
  for (let left = valueCount(shape); left > 0;) {
    const start = Math.floor(random() * pool().length);
    const run = pool().subarray(start, start + left);
    left -= run.length;
    yield run;
  }
}

function headerOf(tensors: Tensor[]) {
  let end = 0;
  const entries = tensors.map((tensor) => {
    const start = end;
    end += bytesOf([tensor]);
    return [tensor.name, { dtype: 'BF16', shape: tensor.shape, data_offsets: [start, end] }];
  });
  const json = JSON.stringify(Object.fromEntries(entries));
  const header = Buffer.alloc(8 + 8 * Math.ceil(json.length / 8), ' ');
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  return header;
}

/** Returns the file's SHA-256. */
function writeShard(path: string, tensors: Tensor[], random: () => number) {
  const hash = createHash('sha256');
  const file = openSync(path, 'w');
  for (const part of [headerOf(tensors), ...tensors.flatMap((tensor) => [...valuesOf(tensor, random)])]) {
    hash.update(part);
    writeFileSync(file, part);
  }
  // Otherwise the system would still be writing it out during the measurement.
  fsyncSync(file);
  closeSync(file);
  return hash.digest('hex');
}

/** Writes a BF16 Llama of about `bytes` with random weights and a SHA256SUMS file, and returns its shards' paths. */
export function writeSyntheticLlama(folder: string, bytes: number, shardCount: number): string[] {
  const layers = Math.ceil((bytes - bytesOf(OUTSIDE_LAYERS)) / bytesOf(layerTensors(0)));
  const groups = [OUTSIDE_LAYERS, ...Array.from({ length: layers }, (_, layer) => layerTensors(layer))];
  const number = (count: number) => String(count).padStart(5, '0');
  const shards = Array.from({ length: shardCount }, (_, shard) => ({
    file: shardCount === 1 ? 'model.safetensors' : `model-${number(shard + 1)}-of-${number(shardCount)}.safetensors`,
    tensors: groups.filter((_, group) => Math.floor((group * shardCount) / groups.length) === shard).flat(),
  }));

  mkdirSync(folder, { recursive: true });
  const random = seededRandom(2);
  const sums = shards.map(({ file, tensors }) => `${writeShard(join(folder, file), tensors, random)}  ${file}\n`);
  writeFileSync(join(folder, 'SHA256SUMS'), sums.join(''));
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ ...CONFIG, num_hidden_layers: layers }));
  if (shardCount > 1) {
    const owners = shards.flatMap(({ file, tensors }) => tensors.map(({ name }) => [name, file]));
    writeFileSync(
      join(folder, 'model.safetensors.index.json'),
      JSON.stringify({ weight_map: Object.fromEntries(owners) }),
    );
  }
  for (const name of ['tokenizer.json', 'tokenizer_config.json']) {
    copyFileSync(join(modelPath('llama'), name), join(folder, name));
  }
  return shards.map(({ file }) => join(folder, file));
}
