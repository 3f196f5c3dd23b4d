import { LAYERLESS_OPERATIONS, OPERATIONS, type KernelsConfig } from '../config/kernels.ts';
import { FaultlineError } from '../errors.ts';
import { BUDGET } from '../memory-budget.ts';
import { cpuOnlyIn, networkFor, type Model, type Phase } from '../model/model.ts';
import { stagesOf } from '../model/spec.ts';
import { requireRunnable, type Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import { Commands, type Encoding } from './commands.ts';
import { runDecodeLoop } from './decode-loop.ts';
import { describeDevice } from './device.ts';
import type { GpuEngine, GpuEngineOptions, GpuStats, GreedyDecodeRequest, GreedyDecodeResult } from './engine-types.ts';
import { ForwardPass, type EngineState } from './forward-pass.ts';
import { KvCaches } from './kv-cache.ts';
import { readTensor } from './operations.ts';
import { GpuParameters } from './parameters.ts';
import { Pipelines } from './pipelines.ts';
import { carriesState, States } from './recurrent.ts';
import { listNeeds, requireShape } from './weight-needs.ts';

export type * from './engine-types.ts';

/** Loads a model's weights onto the device, less its experts. `task` also follows, and can cancel, every later prefill. */
export async function createGpuEngine(
  device: GPUDevice,
  model: Model,
  options: GpuEngineOptions = {},
  task: Task = {},
): Promise<GpuEngine> {
  const { timestamps, boundsMemory } = options;
  const bounds = { maxBindingBytes: 2 * BUDGET.chunk, maxExpertBytes: BUDGET.gpuWeights };
  const kernels = { ...(boundsMemory && bounds), ...options.kernels };
  requireReachable(kernels, model.spec.layerCount);
  const [cpuOnly] = cpuOnlyIn(model);
  if (cpuOnly) {
    throw new FaultlineError('unsupported-setting', `The WebGPU engine has no ${cpuOnly}. Run this patch on the CPU.`);
  }
  const needs = (model.decode ? [model, model.decode] : [model]).flatMap(listNeeds);
  needs.forEach(requireShape);
  const pipelines = await Pipelines.open(device, kernels);
  const clearOutputs = OPERATIONS.some((operation) => kernels[operation]?.source !== undefined);
  const commands = await Commands.open(device, { maxBindingBytes: kernels.maxBindingBytes, timestamps, clearOutputs });
  const parameters = new GpuParameters(commands, kernels.maxExpertBytes, boundsMemory ? BUDGET.gpuWeights : Infinity);
  try {
    await parameters.load(needs, task);
  } catch (error) {
    commands.dispose();
    throw error;
  }
  const caches = new KvCaches(commands, model.spec.stages);
  return new WebGpuEngine(model, { commands, pipelines, parameters, caches, states: new States(commands) }, task);
}

/** An entry that never applies would leave the user believing that it had been tested. */
function requireReachable(kernels: KernelsConfig, layerCount: number): void {
  for (const operation of OPERATIONS) {
    const layers = kernels[operation]?.layers;
    if (!layers) continue;
    const key = `kernels.${operation}.layers`;
    if (LAYERLESS_OPERATIONS.includes(operation)) {
      throw new FaultlineError('invalid-config', `${operation} runs outside the layers. Remove ${key}.`);
    }
    const beyond = layers.find((layer) => layer >= layerCount);
    if (beyond !== undefined) {
      throw new FaultlineError('invalid-config', `${key} names layer ${beyond}, but the last is ${layerCount - 1}.`);
    }
  }
}

class WebGpuEngine implements GpuEngine {
  readonly runtime: string;
  readonly #model: Model;
  readonly #state: EngineState;
  readonly #task: Task;
  #length = 0;
  /** Whether a pass was cut short, and so may have moved some layers' states on and not others'. */
  #isTorn = false;
  #gpuMs = { prefill: 0, decode: 0 };

  constructor(model: Model, state: EngineState, task: Task) {
    this.runtime = `faultline webgpu (${describeDevice(state.commands.device).name})`;
    this.#model = model;
    this.#state = state;
    this.#task = task;
  }

  async forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array> {
    const { commands, caches } = this.#state;
    const network = networkFor(this.#model, phase);
    const firstToken = this.#length;
    requireRunnable(network.spec, tokens, firstToken);
    const pass = new ForwardPass(this.#state, { network, phase, tokens, firstToken, recorder });
    let logits: Float32Array = new Float32Array();
    const task = this.#task;
    const progress = { label: `Running ${this.#model.name}`, total: pass.parts.length + 1 };

    function* encode(): Encoding {
      for (let done = 0; done < progress.total; done++) {
        // A layer at a time: a prompt can be cancelled, holds one layer's readbacks, and trips no GPU watchdog.
        if (tokens.length > 1) yield () => advance(task, { ...progress, done });
        if (tokens.length > 1 && recorder?.drain) yield () => recorder.drain?.();
        if (done < pass.parts.length) yield* pass.parts[done]();
      }
      readTensor(commands, yield* pass.head(), (values) => (logits = values));
    }

    await this.#accounted(phase, async () => {
      await caches.reserve(firstToken + tokens.length, firstToken);
      await commands.runInSteps(encode());
    });
    this.#length += tokens.length;
    return logits;
  }

  async decodeGreedy(request: GreedyDecodeRequest, task: Task = this.#task): Promise<GreedyDecodeResult> {
    const network = networkFor(this.#model, 'decode');
    const { tokens, batchSize, readbackInterval } = request;
    if (tokens.length !== this.#length + 1 || !(batchSize >= 1 && readbackInterval >= 1)) {
      throw new RangeError('decodeGreedy takes the cached tokens and one more, in batches of one or more.');
    }
    requireRunnable(network.spec, tokens.slice(-1), this.#length);
    const maxTokens = Math.min(request.maxTokens, network.spec.maxPositions - this.#length);
    const result = await this.#accounted('decode', () =>
      runDecodeLoop(this.#state, network, { ...request, maxTokens }, task),
    );
    this.#length += result.tokens.length;
    return result;
  }

  stats(): GpuStats {
    const { commands, pipelines, parameters, caches } = this.#state;
    const { widened, split, bytes } = parameters.stats();
    const hasExperts = stagesOf(this.#model.spec.stages, 'experts').length > 0;
    const kvCache = {
      allocated: caches.all.reduce((sum, cache) => sum + cache.bytesFor(cache.capacity), 0),
      used: caches.all.reduce((sum, cache) => sum + cache.bytesFor(this.#length), 0),
      seqLen: this.#length,
      maxSeqLen: this.#model.spec.maxPositions,
      kvDtype: this.#model.spec.precision.kvCache,
    };
    return {
      kernels: pipelines.uses(),
      widened,
      split,
      maxBindingBytes: commands.buffers.maxBindingBytes,
      memory: {
        ...commands.buffers.stats(),
        weights: bytes,
        kvCache,
        ...(hasExperts && { experts: parameters.experts.stats() }),
      },
      gpuMs: commands.timer && { ...this.#gpuMs },
      submits: commands.counts.submits,
      readbacks: commands.counts.readbacks,
    };
  }

  notes(): string[] {
    return this.#state.pipelines
      .idleReplacements()
      .map((operation) => `The replacement ${operation} kernel never ran here. Test it with the "kernels" workload.`);
  }

  /** The pass that begins a sequence clears each state. */
  reset(): void {
    this.#length = 0;
    this.#isTorn = false;
    this.#gpuMs = { prefill: 0, decode: 0 };
    this.#state.pipelines.resetUses();
    Object.assign(this.#state.commands.counts, { submits: 0, readbacks: 0 });
  }

  dispose(): void {
    this.#state.commands.dispose();
  }

  /** Adds the work's GPU time to its phase, and takes back what it borrowed, however it ends. */
  async #accounted<T>(phase: Phase, work: () => Promise<T>): Promise<T> {
    const { timer, buffers } = this.#state.commands;
    if (this.#isTorn) {
      throw new RangeError('A pass was cut short, and its states cannot be taken back. Reset the engine.');
    }
    const before = timer?.totalMs ?? 0;
    try {
      return await work();
    } catch (error) {
      this.#isTorn = this.#length > 0 && carriesState(this.#model.spec);
      throw error;
    } finally {
      this.#gpuMs[phase] += (timer?.totalMs ?? 0) - before;
      buffers.reclaim('storage');
      buffers.reclaim('upload');
    }
  }
}
