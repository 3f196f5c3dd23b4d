import type { ValueOrigin } from '../config/origins.ts';
import type { Intent } from '../config/profile.ts';
import type { CacheMode, SurfaceName, Workload } from '../config/request.ts';
import type { RuntimeConfig } from '../config/runtime-schema.ts';
import type { Cause, Classification, DiagnosisResult, Divergence } from '../diagnosis/result.ts';
import type { ArtifactFormat } from '../formats/artifact.ts';
import type { Finding } from '../formats/finding.ts';
import type { KernelCheck } from '../gpu/checks/run-checks.ts';
import type { DeviceInfo } from '../gpu/device.ts';
import type { GpuMemoryStats, GpuStats } from '../gpu/engine-types.ts';
import type { CacheReport, DecodeLoopReport, ProbeReading, TraceEvent } from './surface.ts';

/** What debug, verify and bench give. A part that the run did not reach is null or empty. Plain JSON. */
export interface HarnessResult extends SurfaceReport, WorkloadJudgement {
  command: Intent;
  workload: Workload;
  /** Null for the kernels workload. */
  model: { name: string; format: ArtifactFormat; path: string } | null;
  /** `complete`: it ran, and nothing was gated. */
  verdict: 'complete' | 'passed' | 'failed';
  /** The verdict in one sentence. */
  summary: string;
  /** How many of `checks` have each status. */
  passed: number;
  failed: number;
  skipped: number;
  /** The resolved config, and the layer that set each of its values. */
  runtimeConfig: RuntimeConfig;
  origins: ValueOrigin[];
  /** The command line that makes this run again. */
  commandLine: string;
  reportInfo: { backend: 'node-fs'; path: string };
  /** The trace file of a traced run or a failed gate, for `faultline diagnose`. History holds it by its role instead. */
  tracePath: string | null;
  /** Left out where the run could not be saved. */
  runId?: string;
}

/** What a workload concluded. */
export interface WorkloadJudgement {
  checks: Check[];
  classification: Classification | null;
  firstDivergence: Divergence | null;
  causes: Cause[];
  /** What the file checks found. */
  findings: Finding[];
  /** The `kernels` workload's cases. */
  kernelChecks: KernelCheck[];
  /** For `parity`, each surface's own run. The fields of the result itself are Node's. */
  surfaces: Record<SurfaceName, SurfaceReport> | null;
  benchmark: Benchmark | null;
}

/** What one surface did. */
export interface SurfaceReport {
  surface: SurfaceName | null;
  deviceInfo: DeviceInfo | null;
  browser: BrowserInfo | null;
  /** The generated text. */
  output: string | null;
  metrics: Metrics | null;
  memoryStats: GpuMemoryStats | null;
  /** `mode` was asked for, and `state` happened. Null where the model was not read through OPFS. */
  cache: (CacheReport & { mode: CacheMode }) | null;
  /** Which kernels and variants ran, and which weights were widened or split. */
  kernels: (Pick<GpuStats, 'widened' | 'split' | 'maxBindingBytes'> & { used: GpuStats['kernels'] }) | null;
  trace: TraceEvent[];
  probes: ProbeReading[];
  warnings: string[];
}

export interface BrowserInfo {
  requestedChannel: string | null;
  /** What ran: `chrome`, `chromium`, `msedge`, `custom` for a given path, or `window` for the workbench's own. */
  channel: string;
  executablePath: string | null;
  version: string | null;
  /** The page's console, where `run.browser.console` asks for it. */
  console: string[];
}

/** How one run compares with the CPU reference. */
export type RunDiagnosis = Omit<DiagnosisResult, 'candidate' | 'reference' | 'control'>;

export interface Check {
  name: string;
  status: 'passed' | 'failed' | 'skipped';
  message: string;
}

/** Times are in milliseconds. In a benchmark each is the median of the timed runs. */
export interface Metrics extends Timings {
  prompt: string;
  promptTokenIds: number[];
  generatedTokenIds: number[];
  prefillTokens: number;
  tokensGenerated: number;
  /** The first token comes from prefill, so this is one fewer. */
  decodeTokens: number;
  stopReason: 'eos' | 'length';
  modelLoadMs: number;
  /** Time on the GPU. Null without timestamp queries. */
  gpu: { prefillMs: number; decodeMs: number } | null;
  batching: DecodeLoopReport;
}

export interface Timings {
  firstTokenMs: number;
  prefillMs: number;
  decodeMs: number;
  totalRunMs: number;
  /** Prompt tokens over the time to the first token. */
  prefillTokensPerSecTtft: number;
  prefillTokensPerSec: number;
  /** Null where there was no decode step. */
  decodeTokensPerSec: number | null;
}

export interface Distribution {
  median: number;
  min: number;
  max: number;
  /** The first and third quartiles. */
  q1: number;
  q3: number;
  /** (q3 - q1) / median */
  spread: number;
  samples: number[];
}

export interface Benchmark {
  warmupRuns: number;
  timedRuns: number;
  /** Null for a timing that no run has. */
  timings: Record<keyof Timings, Distribution | null>;
  comparison: BaselineComparison | null;
  /** The file that this run was saved to as a baseline. */
  savedBaseline: string | null;
}

export interface BaselineComparison {
  baseline: string;
  sameOutput: boolean;
  tolerance: number;
  /** `ratio` is this run's median time over the baseline's. */
  timings: { name: keyof Timings; baseline: number; current: number; ratio: number; change: Change }[];
}

/** `same`: within the tolerance, or within the spread of the runs. */
export type Change = 'faster' | 'same' | 'slower';

export function check(name: string, hasPassed: boolean, message: string): Check {
  return { name, status: hasPassed ? 'passed' : 'failed', message };
}

export function skippedCheck(name: string, reason: string): Check {
  return { name, status: 'skipped', message: reason };
}
