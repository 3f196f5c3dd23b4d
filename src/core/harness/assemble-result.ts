import { count } from '../wording.ts';
import type { Check, HarnessResult, WorkloadJudgement, SurfaceReport } from './result.ts';

export type RunIdentity = Pick<
  HarnessResult,
  'command' | 'workload' | 'model' | 'runtimeConfig' | 'origins' | 'commandLine' | 'reportInfo' | 'runId'
>;

const NOTHING_RAN: SurfaceReport & WorkloadJudgement = {
  classification: null,
  firstDivergence: null,
  causes: [],
  checks: [],
  output: null,
  metrics: null,
  memoryStats: null,
  surface: null,
  deviceInfo: null,
  browser: null,
  cache: null,
  kernels: null,
  warnings: [],
  probes: [],
  trace: [],
  findings: [],
  kernelChecks: [],
  surfaces: null,
  benchmark: null,
};

export function assembleResult(
  filled: Partial<SurfaceReport & WorkloadJudgement>,
  identity: RunIdentity,
): HarnessResult {
  const parts = { ...NOTHING_RAN, ...filled };
  const [passed, failed, skipped] = (['passed', 'failed', 'skipped'] as const).map((status) =>
    parts.checks.filter((check) => check.status === status),
  );
  const verdict = verdictOf(passed, failed);
  const summary = failed[0]?.message ?? summarize(parts, passed, skipped);
  const counts = { passed: passed.length, failed: failed.length, skipped: skipped.length };
  return { verdict, summary, ...counts, ...parts, ...identity, tracePath: null };
}

function verdictOf(passed: Check[], failed: Check[]): HarnessResult['verdict'] {
  if (failed.length > 0) return 'failed';
  return passed.length > 0 ? 'passed' : 'complete';
}

function summarize(parts: SurfaceReport & WorkloadJudgement, passed: Check[], skipped: Check[]): string {
  const { surfaces, surface, deviceInfo, metrics, benchmark } = parts;
  const where = surfaces ? 'on both surfaces' : `on the ${surface} surface (${deviceInfo?.name})`;
  if (passed.length > 0) {
    const unrun = skipped.length > 0 ? `, and ${skipped.length} did not run` : '';
    return `${count(passed.length, 'check')} passed ${where}${unrun}.`;
  }
  const tokens = count(metrics?.tokensGenerated ?? 0, 'token');
  if (benchmark) return `Timed ${count(benchmark.timedRuns, 'run')} of ${tokens} ${where}.`;
  return `Generated ${tokens} ${where}.`;
}
