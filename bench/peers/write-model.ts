import { createHash } from 'node:crypto';
import { closeSync, copyFileSync, fsyncSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { f32ToBf16 } from '../../src/core/compute/floats.ts';
import { seededRandom } from '../../src/core/compute/random.ts';
import { valueCount } from '../../src/core/formats/shape.ts';
import { once } from '../../src/core/once.ts';
import { modelPath } from '../../test/support/fixtures.ts';
import { tensorGroups, type ModelConfig, type Tensor } from './model-shapes.ts';

const SHARD_BYTES = 1e9;

const bytesOf = (tensors: Tensor[]) => tensors.reduce((sum, { shape }) => sum + 2 * valueCount(shape), 0);

/** Gaussian values. Tensors are runs of these from random places, which is far quicker than drawing each value. */
const pool = once(() => {
  const random = seededRandom(1);
  const gaussian = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  return new Uint16Array(2 ** 22).map(() => f32ToBf16(0.02 * gaussian()));
});

function* valuesOf({ shape }: Tensor, config: ModelConfig, random: () => number): Generator<Uint16Array> {
  // Gemma adds one to a norm's weights.
  const leastNorm = config.model_type === 'gemma3_text' ? -0.5 : 0.5;
  if (shape.length === 1) return yield new Uint16Array(shape[0]).map(() => f32ToBf16(leastNorm + random()));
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
  const json = JSON.stringify({ __metadata__: { format: 'pt' }, ...Object.fromEntries(entries) });
  const header = Buffer.alloc(8 + 8 * Math.ceil(json.length / 8), ' ');
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  return header;
}

function writeParts(path: string, parts: NodeJS.ArrayBufferView[]) {
  const file = openSync(path, 'w');
  for (const part of parts) writeFileSync(file, part);
  // Otherwise the system would still be writing it out during the measurement.
  fsyncSync(file);
  closeSync(file);
}

/** Words of capital letters, shortest first, so that each is two earlier ones joined. */
function* capitalWords(): Generator<string> {
  const letters = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];
  for (let words = letters; ;) {
    words = words.flatMap((word) => letters.map((letter) => word + letter));
    yield* words;
  }
}

/** The demo model's, filled up with about two merges a token, so that it costs what a published one does to load. */
function writeTokenizer(folder: string, size: number) {
  const tokenizer = JSON.parse(readFileSync(join(modelPath('llama'), 'tokenizer.json'), 'utf8'));
  const { vocab, merges }: { vocab: Record<string, number>; merges: string[][] } = tokenizer.model;
  let id = Object.keys(vocab).length;
  for (const word of capitalWords()) {
    if (id >= size) break;
    if (word in vocab) continue;
    vocab[word] = id++;
    for (const cut of new Set([1, word.length - 1])) merges.push([word.slice(0, cut), word.slice(cut)]);
  }
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(tokenizer));
  copyFileSync(join(modelPath('llama'), 'tokenizer_config.json'), join(folder, 'tokenizer_config.json'));
}

export interface Packaging {
  /** Default: about one a gigabyte. A layer is never split. */
  shards?: number;
  /** Whether there is a SHA256SUMS file. */
  hashed?: boolean;
}

/** Fills `folder` with a Hugging Face model of random BF16 weights, the same each time. */
export function writeModel(folder: string, config: ModelConfig, { shards, hashed }: Packaging = {}): void {
  const groups = tensorGroups(config);
  const shardCount = Math.min(groups.length, shards ?? Math.ceil(bytesOf(groups.flat()) / SHARD_BYTES));
  const number = (count: number) => String(count).padStart(5, '0');
  const random = seededRandom(2);
  const owners: Record<string, string> = {};
  let sums = '';
  for (let shard = 0; shard < shardCount; shard++) {
    const file =
      shardCount === 1 ? 'model.safetensors' : `model-${number(shard + 1)}-of-${number(shardCount)}.safetensors`;
    const tensors = groups.filter((_, group) => Math.floor((group * shardCount) / groups.length) === shard).flat();
    const parts = [headerOf(tensors), ...tensors.flatMap((tensor) => [...valuesOf(tensor, config, random)])];
    writeParts(join(folder, file), parts);
    for (const { name } of tensors) owners[name] = file;
    if (!hashed) continue;
    const hash = createHash('sha256');
    for (const part of parts) hash.update(part);
    sums += `${hash.digest('hex')}  ${file}\n`;
  }
  if (hashed) writeFileSync(join(folder, 'SHA256SUMS'), sums);
  if (shardCount > 1) {
    writeFileSync(join(folder, 'model.safetensors.index.json'), JSON.stringify({ metadata: {}, weight_map: owners }));
  }
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  writeTokenizer(folder, config.vocab_size);
}
