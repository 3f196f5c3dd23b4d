// Bundled into a page by test/browser/gpu-engine.test.ts.
import { memoryFolder, memorySource } from '../../src/core/formats/byte-source.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { requestGpu } from '../../src/core/gpu/device.ts';
import { createGpuEngine } from '../../src/core/gpu/gpu-engine.ts';
import { loadModel } from '../../src/core/model/load-model.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { recordRun, worstRow } from './recordings.ts';

async function bytesOf(name: string) {
  return new Uint8Array(await (await fetch(name)).arrayBuffer());
}

/** Tokenizes and runs a trace's prompt and later tokens, and compares with the trace. */
export async function compareWithTrace(family: string, files: string[]) {
  const contents = await Promise.all(
    files.map(async (name) => [name, await bytesOf(`/${family}/model/${name}`)] as const),
  );
  const model = await loadModel(await openArtifact({ folder: memoryFolder(family, new Map(contents)) }));
  const trace = await readTraceFile(memorySource('trace', await bytesOf(`/${family}/trace`)));
  const prompt = (await model.tokenizer()).encode(trace.metadata.prompt!);
  const tokens = [...prompt, ...trace.tokens!.slice(trace.metadata.promptTokens)];

  const engine = await createGpuEngine((await requestGpu(navigator.gpu))!.device, model);
  const worst = worstRow(await recordRun(engine, tokens, prompt.length), trace.recordings);
  engine.dispose();
  return { worst, tokens, traceTokens: trace.tokens, decodeSteps: tokens.length - prompt.length };
}
