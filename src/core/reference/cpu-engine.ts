import { HEAD } from '../model/graph/head.ts';
import { networkFor, type Model, type Phase } from '../model/model.ts';
import { lastReads } from '../model/spec.ts';
import { requireRunnable, type Engine, type Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import { allStages } from './stages.ts';

export const CPU_RUNTIME = 'faultline cpu';

/** Walks the graph. It holds each value until its last reader, and never a whole matrix. */
export function createCpuEngine(model: Model, task: Task = {}): Engine {
  const memory = new Map<string, Float32Array>();
  let length = 0;

  async function forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array> {
    const { spec } = model;
    requireRunnable(spec, tokens, length);
    const stages = allStages(networkFor(model, phase));
    const freed = lastReads(stages);
    const outputs = new Map<string, Float32Array>();
    for (const [index, stage] of stages.entries()) {
      let inputs = stage.inputs.map((name) => outputs.get(name) as Float32Array);
      if (stage.name === HEAD && !recorder?.wants('logits')) inputs = [inputs[0].subarray(-spec.hiddenSize)];
      const output = await stage.run(inputs, { tokens, firstToken: length, memory });
      for (const name of freed[index]) outputs.delete(name);
      outputs.set(stage.name, output);
      if (stage.step === 'layer_output') {
        advance(task, { label: `Running ${model.name}`, done: stage.layer ?? 0, total: spec.layerCount });
      }
      if (stage.step && recorder?.wants(stage.name)) recorder.record(stage.name, output, stage.width);
    }
    length += tokens.length;
    return (outputs.get('logits') as Float32Array).slice(-spec.vocabSize);
  }

  function reset(): void {
    memory.clear();
    length = 0;
  }

  return { runtime: CPU_RUNTIME, forward, reset, dispose: reset };
}
