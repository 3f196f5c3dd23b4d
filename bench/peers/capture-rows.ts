// A diagnosis beside the script that it replaces: one capture of the source in Transformers.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { once } from '../../src/core/once.ts';
import { DEFAULT_DECODE_STEPS } from '../../src/main/diagnosis/capture-request.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { ROOT } from '../../test/support/fixtures.ts';
import { MOST_MEGABYTES, names, runDiagnose } from './diagnosing.ts';
import { cached, syntheticModel, syntheticQuantized } from './generated.ts';
import { inTurns, runProgram, warm } from './processes.ts';
import { cacheNameOf, ggufOf, promptOf } from './published-model.ts';
import { beside, requireTool, tokensOf, type Bench, type Row } from './row.ts';

const PEER = 'one Transformers capture';

/** Its first start reads a gigabyte of libraries from the disk, which is not held against it. */
const warmPython = once(() => {
  const python = requireTool('FAULTLINE_PYTHON');
  runProgram(python, ['-c', 'from transformers import AutoTokenizer, LlamaForCausalLM']);
  return python;
});

function capture({ folder }: Bench, source: string, prompt: string) {
  const out = join(folder, 'peer.safetensors');
  const options = ['--out', out, '--prompt', prompt, '--decode-steps', String(DEFAULT_DECODE_STEPS)];
  const timing = runProgram(warmPython(), [join(ROOT, 'resources', 'faultline_trace.py'), source, ...options]);
  rmSync(out);
  return timing;
}

/** Halfway down, so that the search for a cause comes on top of much clean work. */
async function middleLayer(source: string) {
  return Math.floor((await openModel(source)).spec.layerCount / 2);
}

export const diagnoseRow: Row = async function* (bench) {
  warmPython();
  const source = await resolveModelPath(bench.model);
  const sides = [await ggufOf(bench, 'Q4_K_M'), source];
  const prompt = await promptOf(source, 32);
  const layer = await middleLayer(source);
  const fault = JSON.stringify({ model: { layers: { [layer]: { rope: { theta: 5000 } } } } });
  await warm(...sides);
  const [clean, faulty, peer] = await inTurns(bench.repeats, [
    () => runDiagnose(bench, sides, ['--prompt', prompt]),
    () => runDiagnose(bench, sides, ['--prompt', prompt, '--runtime-config', fault], names('rope-theta', layer)),
    () => capture(bench, source, prompt),
  ]);
  yield beside('`diagnose` of Q4_K_M against its source, 32 tokens', clean, PEER, peer, { atMost: 0.5 });
  yield beside('The same with a fault named', faulty, PEER, peer, { atMost: 1 });
};

export const llamaRow: Row = async function* (bench) {
  warmPython();
  const source = syntheticModel(bench, 'llama-1b');
  const sides = [syntheticQuantized(bench, 'llama-1b'), source];
  const prompt = await promptOf(source, 32);
  await warm(...sides);
  const ours = await runDiagnose(bench, sides, ['--prompt', prompt]);
  const work = '`diagnose` of a synthetic 1B Llama at Q4_K_M, 32 tokens';
  yield beside(work, ours, PEER, capture(bench, source, prompt), { atMost: 0.8 });
};

export const dumpRow: Row = async function* (bench) {
  const python = warmPython();
  const source = await resolveModelPath(bench.model);
  const [tokens, layer] = [tokensOf(bench, 2000), await middleLayer(source)];
  const prompt = await promptOf(source, tokens);
  const dump = cached(bench, `${cacheNameOf(bench)}-${tokens}-tokens.safetensors`, (path) => {
    const args = ['-B', join(import.meta.dirname, 'dump_with_fault.py'), source, path, String(layer), prompt];
    runProgram(python, args, { env: { PYTHONPATH: join(ROOT, 'resources') } });
  });
  await warm(dump, source);
  const ours = await runDiagnose(bench, [dump, source], [], names('attention-scale', layer));
  const work = `\`diagnose\` of a dump of ${tokens.toLocaleString('en-US')} tokens, with a fault named`;
  yield beside(work, ours, PEER, capture(bench, source, prompt), { atMost: 3, underMegabytes: MOST_MEGABYTES });
};
