import { networkFor, type Model, type Phase } from '../model/model.ts';
import { requireRunnable, type Engine, type Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import { joinRows } from '../trace/trace.ts';
import { allStages, HEAD } from './stages.ts';

export const CPU_RUNTIME = 'faultline cpu';

/** The reference forward pass. It holds one layer's activations at a time, and never a whole matrix. */
export function createCpuEngine(model: Model, task: Task = {}): Engine {
  /** The keys and values so far, by the name of the stage that made them. */
  const cache = new Map<string, Float32Array>();
  let length = 0;

  function extendCache(name: string, rows: Float32Array): Float32Array {
    const earlier = cache.get(name);
    const all = earlier ? joinRows([earlier, rows]) : rows.slice();
    cache.set(name, all);
    return all;
  }

  async function forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array> {
    const { spec } = model;
    requireRunnable(spec, tokens, length);
    const outputs = new Map<string, Float32Array>();
    for (const stage of allStages(networkFor(model, phase))) {
      let inputs = stage.inputs.map((name) => outputs.get(name) as Float32Array);
      if (stage.kind === 'attention') {
        inputs = inputs.map((rows, index) => (index === 0 ? rows : extendCache(stage.inputs[index], rows)));
      }
      if (stage.name === HEAD && !recorder?.wants('logits')) inputs = [inputs[0].subarray(-spec.hiddenSize)];

      const output = await stage.run(inputs, { tokens, firstToken: length });
      if (stage.step === 'layer_output') {
        outputs.clear();
        advance(task, { label: `Running ${model.name}`, done: stage.layer ?? 0, total: spec.layers.length });
      }
      outputs.set(stage.name, output);
      if (stage.step && recorder?.wants(stage.name)) recorder.record(stage.name, output, stage.width);
    }
    length += tokens.length;
    return (outputs.get('logits') as Float32Array).slice(-spec.vocabSize);
  }

  function reset(): void {
    cache.clear();
    length = 0;
  }

  return { runtime: CPU_RUNTIME, forward, reset, dispose: reset };
}
