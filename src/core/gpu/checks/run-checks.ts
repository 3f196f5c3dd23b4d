import {
  KERNEL_VARIANTS,
  OPERATIONS,
  type KernelsConfig,
  type KernelName,
  type Variant,
} from '../../config/kernels.ts';
import { describeError } from '../../errors.ts';
import { advance, type Task } from '../../task.ts';
import { Commands } from '../commands.ts';
import { Pipelines } from '../pipelines.ts';
import { selectKernel } from '../variants.ts';
import { KERNEL_CASES } from './cases.ts';
import { judgeKernel, runOnGpu } from './judge.ts';
import { SPLIT_LIMIT, type KernelCase } from './kernel-case.ts';

export interface KernelCheck {
  operation: KernelName;
  variant: Variant;
  /** Whether this is the user's WGSL. */
  replaced: boolean;
  dtype: string | null;
  /** What it was run on. */
  name: string;
  /** Skipped: the case's inputs do not fit the configured binding limit, or a replacement has no code for it. */
  status: 'passed' | 'failed' | 'skipped';
  /** The worst row's relative error, where there is one. */
  error: number | null;
  allowance: number | null;
  /** Of its largest dispatch. */
  workgroups: number;
  /** The binding limit that it ran under. Cases past 65,535 workgroups need more than a lowered one. */
  maxBindingBytes: number;
  /** Why it failed or was skipped. */
  problem: string | null;
}

export interface KernelChecks {
  passed: number;
  failed: number;
  skipped: number;
  checks: KernelCheck[];
}

interface KernelCheckOptions {
  /** Gives the binding limit and the replacements. Every built-in variant is checked, whichever it chooses. */
  kernels?: KernelsConfig;
  /** Default: all of them. */
  operations?: readonly KernelName[];
  replacementsOnly?: boolean;
}

interface Subject {
  operation: KernelName;
  variant: Variant;
  source?: string;
}

/** The `kernels` workload: each kernel against the CPU reference on this device. A broken one fails; it does not throw. */
export async function runKernelChecks(
  device: GPUDevice,
  options: KernelCheckOptions = {},
  task: Task = {},
): Promise<KernelChecks> {
  const { kernels = {}, operations = OPERATIONS, replacementsOnly = false } = options;
  const subjects = operations.flatMap((operation): Subject[] => {
    const builtIn = replacementsOnly ? [] : KERNEL_VARIANTS[operation].map((variant) => ({ operation, variant }));
    // A replacement is checked whichever layers it is meant for.
    const everywhere = { [operation]: { ...kernels[operation], layers: undefined } };
    const { variant, source } = selectKernel(everywhere, operation, null, true);
    return source === null ? builtIn : [...builtIn, { operation, variant, source }];
  });
  const total = subjects.reduce((count, { operation }) => count + KERNEL_CASES[operation].length, 0);

  const checks: KernelCheck[] = [];
  for (const subject of subjects) {
    const { operation, variant, source } = subject;
    const pipelines = await Pipelines.open(device, { [operation]: { variant, source } }).catch((error: unknown) => {
      checks.push({ ...unfinished(subject, { name: 'compiles' }), problem: kernelProblem(error) });
    });
    if (!pipelines) continue;
    for (const kernelCase of KERNEL_CASES[operation]) {
      advance(task, { label: `Checking ${operation} (${variant})`, done: checks.length, total, unit: 'items' });
      checks.push(await runCase(device, pipelines, subject, kernelCase, kernels.maxBindingBytes));
    }
  }
  const count = (status: KernelCheck['status']): number => checks.filter((check) => check.status === status).length;
  return { passed: count('passed'), failed: count('failed'), skipped: count('skipped'), checks };
}

async function runCase(
  device: GPUDevice,
  pipelines: Pipelines,
  subject: Subject,
  kernelCase: KernelCase,
  configuredLimit = Infinity,
): Promise<KernelCheck> {
  const { kind, floor, needs, isF16 = false } = kernelCase;
  if (needs && subject.source?.includes(needs) === false) {
    const problem = `It never uses ${needs}, so it is wrong for a model that needs that.`;
    return { ...unfinished(subject, kernelCase), status: 'skipped', problem };
  }
  const limit = kind ? { grid: Infinity, split: Math.min(configuredLimit, SPLIT_LIMIT) }[kind] : configuredLimit;
  const commands = await Commands.open(device, { maxBindingBytes: limit, clearOutputs: true });
  const check = { ...unfinished(subject, kernelCase), maxBindingBytes: commands.buffers.maxBindingBytes };
  try {
    const trial = kernelCase.make(subject.variant);
    const site = { commands, pipelines, layer: null, roundToF16: isF16 };
    const actual = await runOnGpu(trial, site, await trial.onGpu(site));
    const judged = { operation: subject.operation, width: trial.width, isF16, floor };
    const { passed, error, allowance, problem } = judgeKernel(actual, await trial.onCpu(), judged);
    const workgroups = commands.counts.largestDispatch;
    return { ...check, status: passed ? 'passed' : 'failed', error, allowance, workgroups, problem };
  } catch (error) {
    const { code, message } = describeError(error);
    if (code === 'gpu-binding-limit') return { ...check, status: 'skipped', problem: message };
    return { ...check, problem: kernelProblem(error) };
  } finally {
    commands.dispose();
  }
}

function unfinished({ operation, variant, source }: Subject, { name, dtype }: Omit<KernelCase, 'make'>): KernelCheck {
  return {
    operation,
    variant,
    replaced: source !== undefined,
    dtype: dtype ?? null,
    name,
    status: 'failed',
    error: null,
    allowance: null,
    workgroups: 0,
    maxBindingBytes: 0,
    problem: null,
  };
}

/** The message of an error that is the kernel's fault. Any other, such as a lost device, ends the run. */
function kernelProblem(error: unknown): string {
  const { code, message } = describeError(error);
  if (code === 'kernel-compile' || code === 'gpu-validation') return message;
  throw error;
}
