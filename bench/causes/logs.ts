// Runs of a published model in llama.cpp, of which only the printed samples are kept.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { f16ToF32, f32ToF16 } from '../../src/core/compute/floats.ts';
import { seededRandom } from '../../src/core/compute/random.ts';
import { requireStorageType } from '../../src/core/formats/dtypes.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { writeTraceFile } from '../../src/core/trace/trace-file.ts';
import { captureWithLlamaCpp } from '../../src/main/capture/llama-cpp.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { locate } from '../../src/main/files/disk.ts';
import type { PlantedCase } from './report.ts';

const TYPES = ['F16', 'Q8_0', 'Q4_K_M'];
const PROMPTS = [
  'The capital of France is Paris, and the capital of Italy is',
  'def add(a, b):\n    return a + b\n\nprint(add(2, 3))',
  'On day 31 Cleo took her goat to the market, where Kai sold her a',
  'Water boils at 100 degrees Celsius. At a high altitude it boils at a',
];
/** The boundary that each matrix leads to. */
const MATRICES = { attn_v: 'v', attn_output: 'attention_output' };
const FACTORS = [0.5, 0.75, 0.88, 1.12, 1.3];
const LAYERS = 30;

/** Of each six runs two are clean, three have matrices scaled from some layer on, and one has a wrong RoPE base. */
export async function plantLogs(folder: string, model: string, seed: number, count: number): Promise<PlantedCase[]> {
  if (count === 0) return [];
  const files = await quantizedCopies(folder, model);
  const random = seededRandom(seed);
  const draw = <Item>(items: Item[]): Item => items[Math.floor(random() * items.length)];
  const scaled = join(folder, 'scaled.gguf');
  const cases: PlantedCase[] = [];
  for (let index = 0; index < count; index++) {
    const precision = TYPES[Math.floor(index / 6) % TYPES.length];
    const loaded = files[precision];
    let run = { file: loaded, args: [] as string[] };
    let answer: Pick<PlantedCase, 'cause' | 'note' | 'boundary' | 'layer' | 'size'> = { cause: null, note: 'clean' };
    if (index % 6 === 5) {
      const base = String(draw([1e4, 5e4, 1e6]));
      run = { file: loaded, args: ['--rope-freq-base', base] };
      answer = { cause: 'rope-theta', note: base, boundary: 'q_post_rope', layer: 0, size: null };
    } else if (index % 6 >= 2) {
      const [[matrix, boundary], factor] = [draw(Object.entries(MATRICES)), draw(FACTORS)];
      const layer = Math.floor(random() * LAYERS);
      await writeScaled(loaded, scaled, matrix, (index) => index >= layer, factor);
      run = { file: scaled, args: [] };
      answer = { cause: 'unlisted', note: `${matrix} x ${factor}`, boundary, layer, size: Math.abs(factor - 1) };
    }
    const request = { prompt: draw(PROMPTS), decodeSteps: 0, sampling: GREEDY };
    const trace = join(folder, `log-${index}.safetensors`);
    writeFileSync(
      trace,
      writeTraceFile(await captureWithLlamaCpp(run.file, request, { args: ['-t', '1', ...run.args], logOnly: true })),
    );
    cases.push({ trace, model, loaded, precision, form: 'log', ...answer });
  }
  rmSync(scaled, { force: true });
  return cases;
}

export async function quantizedCopies(folder: string, source: string): Promise<Record<string, string>> {
  const files = Object.fromEntries(TYPES.map((type) => [type, join(folder, `${type}.gguf`)]));
  await runConvert({ source, to: 'gguf', type: 'F16', out: files.F16, overwrite: true });
  const quantize = join(process.env.FAULTLINE_LLAMA_CPP ?? '', 'llama-quantize');
  for (const type of TYPES.slice(1)) execFileSync(quantize, [files.F16, files[type], type], { stdio: 'ignore' });
  return files;
}

/** Run in place of the right file, it stands for a wrong kernel. Each block of these matrices begins with its F16 scale. */
export async function writeScaled(
  from: string,
  to: string,
  matrix: string,
  isWrong: (layer: number) => boolean,
  factor: number,
) {
  const bytes = readFileSync(from);
  for (const { name, dtype, spans } of (await openArtifact(await locate(from))).tensors.values()) {
    const [, layer, kind] = name.split('.');
    if (kind !== matrix || !isWrong(Number(layer))) continue;
    const [{ offset, size }] = spans;
    for (let at = offset; at < offset + size; at += requireStorageType(dtype).blockBytes) {
      bytes.writeUInt16LE(f32ToF16(factor * f16ToF32(bytes.readUInt16LE(at))), at);
    }
  }
  writeFileSync(to, bytes);
}
