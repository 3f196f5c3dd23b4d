import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Model } from '../../src/core/model/model.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { runFaultline, runProgram } from './processes.ts';
import { requireTool, type Bench } from './row.ts';

const STORY =
  'Ada has a green owl. On day 12 they met Kai at the bridge, and the three of them walked down to the sea. ' +
  'It rained until noon, so the boats stayed in. Later the wind turned, and a ship came round the cape with 40 sails. ';

/** A text of exactly `count` tokens for the model at `path`. */
export async function promptOf(path: string, count: number) {
  const tokenizer = await (await openModel(path)).tokenizer();
  const story = STORY.repeat(count / 16);
  for (let length = count; length <= story.length; length++) {
    if (tokenizer.encode(story.slice(0, length)).length === count) return story.slice(0, length);
  }
  throw new Error(`No start of the story is ${count} tokens long.`);
}

/** IDs spread over the vocabulary, for work whose time does not depend on the text. */
export function someTokens({ spec }: Model, count: number) {
  return Array.from({ length: count }, (_, index) => (index * 7919) % spec.vocabSize);
}

/** Our own conversion of the model, which llama-quantize takes from there. Each is made once a run. */
export async function ggufOf(bench: Bench, type: 'F16' | 'Q4_K_M'): Promise<string> {
  const path = join(bench.folder, `${type}.gguf`);
  if (existsSync(path)) return path;
  if (type === 'F16') {
    const source = await resolveModelPath(bench.model);
    runFaultline(bench, ['convert', source, '--to', 'gguf', '--type', type, '--out', path], () => existsSync(path));
  } else {
    runProgram(join(requireTool('FAULTLINE_LLAMA_CPP'), 'llama-quantize'), [await ggufOf(bench, 'F16'), path, type]);
  }
  return path;
}
