// The files that rows run on. Each is made once in the cache folder, under a name that says what it holds.
import {
  closeSync,
  copyFileSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../test/support/fixtures.ts';
import { MODEL_SHAPES, type ShapeName } from './model-shapes.ts';
import { runProgram } from './processes.ts';
import { requireTool, type Bench } from './row.ts';
import { writeModel, type Packaging } from './write-model.ts';

export type Store = Pick<Bench, 'cache' | 'layers'>;

/** `make` writes at the path that it is given. That is renamed when whole, so a run that is cut short leaves no half. */
export function cached({ cache }: Store, name: string, make: (path: string, scratch: string) => void): string {
  const path = join(cache, name);
  if (existsSync(path)) return path;
  mkdirSync(cache, { recursive: true });
  const scratch = mkdtempSync(join(cache, 'unfinished-'));
  try {
    make(join(scratch, name), scratch);
    if (!existsSync(path)) renameSync(join(scratch, name), path);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return path;
}

export function layersOf({ layers = Infinity }: Store, shape: ShapeName): number {
  return Math.min(layers, MODEL_SHAPES[shape].num_hidden_layers);
}

const nameOf = (store: Store, shape: ShapeName) => `${shape}-${layersOf(store, shape)}-layers`;

export function syntheticModel(store: Store, shape: ShapeName, packaging: Packaging = {}): string {
  const name = [nameOf(store, shape), ...Object.entries(packaging).flat()].join('-');
  return cached(store, name, (folder) => {
    mkdirSync(folder);
    writeModel(folder, { ...MODEL_SHAPES[shape], num_hidden_layers: layersOf(store, shape) }, packaging);
  });
}

function linkFiles(source: string, target: string) {
  mkdirSync(target);
  for (const name of readdirSync(source)) linkSync(join(source, name), join(target, name));
}

/** A second folder of the same files, which takes no room. As a candidate, it has every weight compared. */
export function syntheticTwin(store: Store, shape: ShapeName): string {
  const source = syntheticModel(store, shape);
  return cached(store, `${nameOf(store, shape)}-twin`, (folder) => linkFiles(source, folder));
}

/** The same with layer 0's `o_proj` transposed, which must be square and lie in the first shard. */
export function syntheticFault(store: Store, shape: ShapeName): string {
  const source = syntheticModel(store, shape);
  return cached(store, `${nameOf(store, shape)}-transposed`, (folder) => {
    linkFiles(source, folder);
    const [shard] = shardsOf(folder);
    rmSync(shard);
    copyFileSync(shardsOf(source)[0], shard);
    transposeInPlace(shard, 'model.layers.0.self_attn.o_proj.weight');
  });
}

export function shardsOf(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => name.endsWith('.safetensors'));
  return names.sort().map((name) => join(folder, name));
}

function transposeInPlace(shard: string, name: string) {
  const file = openSync(shard, 'r+');
  const read = (position: number, length: number) => {
    const bytes = Buffer.alloc(length);
    readSync(file, bytes, { position });
    return bytes;
  };
  const headerBytes = Number(read(0, 8).readBigUInt64LE());
  const { shape, data_offsets: offsets } = JSON.parse(read(8, headerBytes).toString())[name];
  const [side, position] = [shape[0], 8 + headerBytes + offsets[0]];
  const values = new Uint16Array(read(position, 2 * side * side).buffer);
  const transposed = values.map((_, index) => values[(index % side) * side + Math.floor(index / side)]);
  writeSync(file, transposed, 0, transposed.byteLength, position);
  fsyncSync(file);
  closeSync(file);
}

/** Our own F16 conversion of `source`, which llama-quantize takes from there. */
export function convertedGguf(store: Store, source: string, name: string, type: 'F16' | 'Q4_K_M'): string {
  return cached(store, `${name}-${type}.gguf`, (path, scratch) => {
    const quantize = type === 'F16' ? null : join(requireTool('FAULTLINE_LLAMA_CPP'), 'llama-quantize');
    const whole = quantize ? join(scratch, 'whole.gguf') : path;
    const convert = ['convert', source, '--to', 'gguf', '--type', 'F16', '--out', whole];
    const env = { FAULTLINE_HOME: join(scratch, 'home') };
    runProgram(process.execPath, [join(ROOT, 'src', 'cli', 'main.ts'), ...convert], { env });
    if (quantize) runProgram(quantize, [whole, path, type]);
  });
}

export function syntheticQuantized(store: Store, shape: ShapeName): string {
  return convertedGguf(store, syntheticModel(store, shape), nameOf(store, shape), 'Q4_K_M');
}
