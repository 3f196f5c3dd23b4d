// Whole stages as trials: the CPU's operation against the engine's own encoding of the same stage.
import { VALUE_BYTES } from '../../memory-budget.ts';
import type { Operation } from '../../model/graph/settings.ts';
import { matricesOfExpert } from '../../model/weight.ts';
import type { WeightedStage } from '../../reference/operation.ts';
import { operationOf } from '../../reference/operations/index.ts';
import { encodeStage, type DirectStage } from '../encode-stage.ts';
import { ExpertMix, usesOf } from '../expert-mix.ts';
import { ExpertStore, type GpuExpert } from '../expert-store.ts';
import { KvCaches } from '../kv-cache.ts';
import { newTensor, type KernelSite, type ProductKernel, type GpuTensor } from '../operations.ts';
import { GpuParameters } from '../parameters.ts';
import { States } from '../recurrent.ts';
import { rowCount, uploadRows, type KernelTrial, type HostRows } from './trials.ts';

/** A stage that reads no matrix and no cache. */
type VectorStage = Extract<
  DirectStage,
  { operation: Exclude<Operation, 'embed' | 'linear' | 'attention' | 'experts'> }
>;

async function runOnCpu(stage: WeightedStage, inputs: HostRows[]): Promise<Float32Array> {
  const tokens = new Array<number>(rowCount(inputs[0])).fill(0);
  const values = inputs.map((input) => input.values);
  return operationOf(stage).run(stage, values, { tokens, firstToken: 0 });
}

async function uploadAll(site: KernelSite, inputs: HostRows[], firstRow = 0, endRow = Infinity): Promise<GpuTensor[]> {
  const tensors: GpuTensor[] = [];
  for (const { values, width } of inputs) {
    tensors.push(await uploadRows(site, { values: values.subarray(firstRow * width, endRow * width), width }));
  }
  return tensors;
}

/** The CPU takes all rows at once. The GPU takes them in passes of `passRows`, so any state has to carry over. */
export function stageTrial(stage: VectorStage, inputs: HostRows[], passRows = [rowCount(inputs[0])]): KernelTrial {
  return {
    width: stage.width,
    onCpu: () => runOnCpu(stage, inputs),
    async onGpu(site) {
      const { commands } = site;
      const parameters = new GpuParameters(commands);
      await parameters.load(stage.weights.map((weight) => ({ weight, kind: 'vector' })));
      const passes: { firstToken: number; rows: number; tensors: GpuTensor[] }[] = [];
      let endToken = 0;
      for (const rows of passRows) {
        passes.push({ firstToken: endToken, rows, tensors: await uploadAll(site, inputs, endToken, endToken + rows) });
        endToken += rows;
      }
      const state = { parameters, caches: new KvCaches(commands, []), states: new States(commands) };
      const rowBytes = stage.width * VALUE_BYTES;
      return () => {
        const whole = passes.length > 1 ? newTensor(site, endToken, stage.width) : null;
        const outputs = passes.map(({ firstToken, rows, tensors }) => {
          const chunk = { ids: [], rows, firstToken, values: new Map(), turns: new Map() };
          const output = encodeStage(stage, tensors, { ...state, site, chunk, product: 'matmul', endToken });
          if (whole) commands.copy(output.buffer, 0, whole.buffer, firstToken * rowBytes, rows * rowBytes);
          return output;
        });
        return whole ?? outputs[0];
      };
    },
  };
}

/** All of the stage: each used expert's products and activation, and their sum. */
export function expertsTrial(stage: WeightedStage<'experts'>, inputs: HostRows[], product: ProductKernel): KernelTrial {
  const { settings, weights } = stage;
  return {
    width: stage.width,
    onCpu: () => runOnCpu(stage, inputs),
    async onGpu(site) {
      const uses = usesOf(inputs[1].values, settings.count);
      const store = new ExpertStore(site.commands, Infinity);
      const experts: GpuExpert[] = [];
      for (const { expert } of uses) experts.push(await store.upload(matricesOfExpert(weights, expert)));
      const [input, shares] = await uploadAll(site, inputs);
      return () => {
        const mix = new ExpertMix(site, { settings, product, input, shares, uses });
        uses.forEach((use, index) => mix.add(use, experts[index]));
        return mix.finish();
      };
    },
  };
}
