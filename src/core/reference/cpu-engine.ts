import { HEAD } from '../model/graph/head.ts';
import { networkFor, type Model, type Phase } from '../model/model.ts';
import { moduleRunnerOf } from '../model/modules/module-graph.ts';
import { lastReads } from '../model/spec.ts';
import { requireRunnable, type Engine, type Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import { allStages, type Stage } from './stages.ts';

export const CPU_RUNTIME = 'faultline cpu';

/** Walks the graph. It holds each value until its last reader, and never a whole matrix. */
export function createCpuEngine(model: Model, task: Task = {}): Engine {
  const memory = new Map<string, Float32Array>();
  let length = 0;
  let firstDecoded = 0;

  async function forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array> {
    const { spec } = model;
    requireRunnable(spec, tokens, length);
    if (phase === 'prefill') firstDecoded = length + tokens.length;
    const stages = neededStages(allStages(networkFor(model, phase)), recorder);
    const freed = lastReads(stages);
    const outputs = new Map<string, Float32Array>();
    for (const [index, stage] of stages.entries()) {
      let inputs = stage.inputs.map((name) => outputs.get(name) as Float32Array);
      if (stage.name === HEAD && !recorder?.wants('logits')) {
        inputs = [inputs[0].subarray(-inputs[0].length / tokens.length)];
      }
      const output = await stage.run(inputs, { tokens, firstToken: length, firstDecoded, memory });
      for (const name of freed[index]) outputs.delete(name);
      outputs.set(stage.name, output);
      if (stage.step === 'layer_output') {
        advance(task, { label: `Running ${model.name}`, done: stage.layer ?? 0, total: spec.layerCount });
      }
      if (stage.step && recorder?.wants(stage.name)) recorder.record(stage.name, output, stage.width);
    }
    const last = stages[stages.length - 1];
    length += tokens.length;
    return (outputs.get(last.name) as Float32Array).slice(-last.width);
  }

  function reset(): void {
    memory.clear();
    length = 0;
    firstDecoded = 0;
  }

  return { runtime: moduleRunnerOf(model.spec)?.runtime ?? CPU_RUNTIME, forward, reset, dispose: reset };
}

/** Those that the last stage or the recorder needs. */
function neededStages(stages: Stage[], recorder: Recorder | undefined): Stage[] {
  const needed = new Set([stages[stages.length - 1].name]);
  for (const { name, step, inputs } of stages.toReversed()) {
    if (!needed.has(name) && !(step && recorder?.wants(name))) continue;
    for (const each of [name, ...inputs]) needed.add(each);
  }
  return stages.filter(({ name }) => needed.has(name));
}
