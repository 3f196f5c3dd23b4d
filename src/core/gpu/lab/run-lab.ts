import type { KernelName, Variant } from '../../config/kernels.ts';
import type { Model } from '../../model/model.ts';
import { advance, type Task } from '../../task.ts';
import { judgeKernel, runOnGpu, type Agreement } from '../checks/judge.ts';
import { Commands } from '../commands.ts';
import { describeDevice } from '../device.ts';
import type { KernelSite, GpuTensor } from '../operations.ts';
import { Pipelines } from '../pipelines.ts';
import { variantByRule } from '../variants.ts';
import { realTrials, type RealTrial } from './real-trials.ts';

export interface LabRequest {
  operation: KernelName;
  /** How the kernel is dispatched. */
  variant: Variant;
  source: string;
  layer: number;
  prompt: string;
}

/** Of several timings, in milliseconds. */
export interface LabTime {
  median: number;
  min: number;
  max: number;
}

interface LabStep extends Agreement {
  name: string;
  dtype: string | null;
  /** For one run of the step, without uploads or readback. */
  milliseconds: Record<'kernel' | 'builtIn' | 'cpu', LabTime>;
}

export interface LabResult {
  passed: boolean;
  steps: LabStep[];
  tokens: number;
  adapter: string;
  /** The variant that the rule gives this adapter, which the kernel is timed beside. */
  builtInVariant: Variant;
}

/** Work is repeated until it takes this long, so that the wait for the GPU and the clock's steps do not count. */
const TIMING_MS = 20;
const TIMINGS = 3;
const MAX_REPEATS = 1024;

/** Tests and times a replacement on each step of one layer that uses it, from the CPU reference's own inputs. */
export async function runLab(
  device: GPUDevice,
  model: Model,
  request: LabRequest,
  task: Task = {},
): Promise<LabResult> {
  const { operation, variant, source, layer, prompt } = request;
  const replaced = await Pipelines.open(device, { [operation]: { variant, source } });
  const builtIn = await Pipelines.open(device, {});
  const tokens = (await model.tokenizer()).encode(prompt);
  const found = await realTrials(model, operation, layer, tokens, task);

  async function runStep({ name, dtype, trial }: RealTrial, commands: Commands): Promise<LabStep> {
    const site: KernelSite = { commands, pipelines: replaced, layer: null, roundToF16: false };
    const encode = await trial.onGpu(site);
    const actual = await runOnGpu(trial, site, encode);
    const agreement = judgeKernel(actual, await trial.onCpu(), { operation, width: trial.width, isF16: false });

    commands.clearOutputs = false;
    const kernel = await timeOnGpu(commands, encode);
    const builtInTime = await timeOnGpu(commands, await trial.onGpu({ ...site, pipelines: builtIn }));
    const cpu = await timeRepeats(async (repeats) => {
      for (let repeat = 0; repeat < repeats; repeat++) await trial.onCpu();
    });
    return { ...agreement, name, dtype, milliseconds: { kernel, builtIn: builtInTime, cpu } };
  }

  const steps: LabStep[] = [];
  for (const real of found) {
    advance(task, { label: real.name, done: steps.length, total: found.length, unit: 'items' });
    const commands = await Commands.open(device, { clearOutputs: true });
    steps.push(await runStep(real, commands).finally(() => commands.dispose()));
  }
  const { name: adapter, isSoftware } = describeDevice(device);
  const passed = steps.every((step) => step.passed);
  return { passed, steps, tokens: tokens.length, adapter, builtInVariant: variantByRule(operation, isSoftware) };
}

function timeOnGpu(commands: Commands, encode: () => GpuTensor): Promise<LabTime> {
  return timeRepeats((repeats) =>
    commands.run(() => {
      for (let repeat = 0; repeat < repeats; repeat++) {
        encode();
        commands.buffers.reclaim('storage');
      }
    }),
  );
}

/** The time of one repeat, after a first one that compiles. */
async function timeRepeats(run: (repeats: number) => Promise<void>): Promise<LabTime> {
  let repeats = 1;
  async function timeBatch(): Promise<number> {
    const start = performance.now();
    await run(repeats);
    return (performance.now() - start) / repeats;
  }
  await run(1);
  const samples = [await timeBatch()];
  while (samples[0] * repeats < TIMING_MS && repeats < MAX_REPEATS) {
    repeats *= 2;
    samples[0] = await timeBatch();
  }
  while (samples.length < TIMINGS) samples.push(await timeBatch());
  samples.sort((a, b) => a - b);
  return { median: samples[Math.floor(TIMINGS / 2)], min: samples[0], max: samples[TIMINGS - 1] };
}
