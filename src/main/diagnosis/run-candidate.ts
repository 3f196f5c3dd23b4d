import type { KernelsConfig } from '../../core/config/kernels.ts';
import { FaultlineError } from '../../core/errors.ts';
import { cpuOnlyIn, type Model } from '../../core/model/model.ts';
import { moduleRunnerOf } from '../../core/model/modules/module-graph.ts';
import type { ModelPatch } from '../../core/model/patch/schema.ts';
import { encodePrompt } from '../../core/model/tokenizer/prompt.ts';
import { createCpuEngine } from '../../core/reference/cpu-engine.ts';
import { slabCache } from '../../core/reference/slab-cache.ts';
import { captureTrace, type CaptureRequest } from '../../core/runtime/capture.ts';
import type { Task } from '../../core/task.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { requireRoomToRecord } from './require-room.ts';

type EngineChoice = 'auto' | 'cpu' | 'webgpu';

/** A run of a model, for another process to make. Plain JSON. */
export interface CandidateJob {
  /** The model's absolute path. */
  path: string;
  /** Each model that it names with `from` is given by its absolute path. */
  patch: ModelPatch;
  kernels: KernelsConfig;
  capture: CaptureRequest;
}

/** Makes the run on a WebGPU other than this process's, as the window does. Null where that has no adapter. */
export type CandidateRunner = (job: CandidateJob, task: Task) => Promise<Trace | null>;

export interface ModelRun {
  trace: Trace;
  engine: 'cpu' | 'webgpu' | 'transformers';
  /** What was run. */
  model: Model;
}

/** `model` is the job's model with its patch applied. */
export async function runOnEngine(
  model: Model,
  job: CandidateJob,
  options: { engine: EngineChoice; runCandidate?: CandidateRunner },
  task: Task,
): Promise<ModelRun> {
  // Kernels exist only on the GPU, so a run that sets them would test nothing on the CPU.
  const setsKernels = Object.keys(job.kernels).length > 0;
  if (setsKernels && options.engine === 'cpu') {
    throw new FaultlineError(
      'invalid-config',
      'The runtime config sets kernels, which the CPU does not run. Use --engine webgpu.',
    );
  }
  const { prompt: text, messages } = job.capture;
  await requireRoomToRecord(model, encodePrompt(await model.tokenizer(), { text, messages }).length, job.capture);
  const needsGpu = options.engine === 'webgpu' || setsKernels;
  if (moduleRunnerOf(model.spec)) {
    if (needsGpu) {
      throw new FaultlineError(
        'usage',
        `Transformers runs ${model.name}, so WebGPU and its kernels play no part. Leave them out.`,
      );
    }
    const prefillOnly = { ...job.capture, decodeSteps: 0, continuation: [] };
    return {
      trace: await captureTrace(createCpuEngine(model, task), model, prefillOnly, task),
      engine: 'transformers',
      model,
    };
  }
  if (needsGpu || (options.engine === 'auto' && cpuOnlyIn(model).length === 0)) {
    const trace = await (options.runCandidate
      ? options.runCandidate(job, task)
      : runOnDawn(model, job, !needsGpu, task));
    if (trace) return { trace, engine: 'webgpu', model };
  }
  if (needsGpu) {
    const remedy = 'Install a Vulkan driver, or Chromium and libvulkan1 for a software adapter; or run on the CPU.';
    throw new FaultlineError('gpu-unavailable', `There is no WebGPU adapter. ${remedy}`);
  }
  const capture = (): Promise<Trace> => captureTrace(createCpuEngine(model, task), model, job.capture, task);
  return { trace: await slabCache().inWholePasses(model.weights, capture), engine: 'cpu', model };
}

async function runOnDawn(model: Model, job: CandidateJob, hardwareOnly: boolean, task: Task): Promise<Trace | null> {
  const { openDawn } = await import('../gpu/dawn.ts');
  const dawn = await openDawn({ hardwareOnly });
  if (!dawn) return null;
  try {
    const { createGpuEngine } = await import('../../core/gpu/gpu-engine.ts');
    const engine = await createGpuEngine(dawn.device, model, { kernels: job.kernels, boundsMemory: true }, task);
    return await captureTrace(engine, model, job.capture, task).finally(() => engine.dispose());
  } finally {
    dawn.close();
  }
}
