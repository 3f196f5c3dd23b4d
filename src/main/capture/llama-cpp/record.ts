// Runs the recorder twice. The first run is left alone, and lists the graph. The second saves the nodes that are steps.
import { readFile, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { parseGraph, RecordingPlan } from '../../../core/importers/llama-cpp/whole-nodes.ts';
import type { Task } from '../../../core/task.ts';
import { setAside, type Trace } from '../../../core/trace/trace.ts';
import { differWhenWatched } from '../../../core/importers/watching.ts';
import { fileSource } from '../../files/disk.ts';
import { runRecorder } from '../program.ts';
import type { LlamaCppRun } from './installation.ts';

/** More threads than physical cores slow llama.cpp down. */
const THREADS = Math.ceil(availableParallelism() / 2);

interface BuiltRecorder {
  program: string;
  /** KEY=VALUE. */
  settings: string[];
  /** An empty folder. */
  folder: string;
}

export async function recordWhole(run: LlamaCppRun, recorder: BuiltRecorder, task: Task): Promise<Trace> {
  const { prompt, messages, decodeSteps, continuation } = run.request;
  const { program, settings, folder } = recorder;
  const threads = settings.findLast((setting) => setting.startsWith('n_threads='))?.split('=')[1] ?? THREADS;
  const args = [
    ...[folder, `model=${run.file}`, `add_special=${messages ? 0 : 1}`],
    ...[`decode_steps=${continuation?.length ?? decodeSteps}`, `n_threads=${threads}`, `n_threads_batch=${threads}`],
    ...settings,
  ];
  async function runOnce(label: string, fed: number[]): Promise<{ listing: string; logits: Uint8Array }> {
    await writeFile(join(folder, 'continuation.txt'), fed.join(' '));
    const { exit, lastLines } = await runRecorder(program, args, { label, cwd: folder }, task);
    if (exit !== 0) {
      throw new FaultlineError('capture-failed', `llama.cpp failed (exit ${exit}):\n${lastLines.join('\n')}`);
    }
    const listing = await readFile(join(folder, 'graph.tsv'), 'utf8');
    return { listing, logits: await readFile(join(folder, 'logits.f32')) };
  }

  await writeFile(join(folder, 'prompt.txt'), prompt);
  const alone = await runOnce('Running llama.cpp', continuation ?? []);
  const graph = parseGraph(alone.listing);
  const plan = new RecordingPlan(graph, run.model);
  if (plan.wanted.length === 0) {
    const message = "No node of llama.cpp's graph is a known boundary. Diagnose its llama-server instead.";
    throw new FaultlineError('capture-failed', message);
  }
  await writeFile(join(folder, 'wanted.txt'), plan.wanted.join(' '));
  const sampled = graph.passes.flatMap(({ tokens }) => tokens).slice(graph.promptTokens);
  const watched = await runOnce('Recording llama.cpp', sampled);
  if (watched.listing !== alone.listing) {
    const message = 'llama.cpp built another graph on its second run. Say where it runs, with -ngl and -dev.';
    throw new FaultlineError('capture-failed', message);
  }

  const trace = await plan.read(await fileSource(join(folder, 'nodes.f32')));
  if (differWhenWatched([alone.logits, watched.logits], trace, run.isQuantized || !!trace.metadata.kvStorage)) {
    setAside(trace, {
      what: 'llama.cpp gives other logits when no tensor is read, so the fault may be in fused operations, or a race.',
      next: 'Run it again with fusion off, as by GGML_CUDA_DISABLE_FUSION=1 or GGML_VK_DISABLE_FUSION=1.',
    });
  }
  return trace;
}
