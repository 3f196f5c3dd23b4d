import type { Check, HarnessResult, Judgement, SurfaceReport } from './result.ts';

export type RunIdentity = Pick<
  HarnessResult,
  'command' | 'workload' | 'model' | 'runtimeConfig' | 'origins' | 'commandLine' | 'reportInfo' | 'runId'
>;

const NOTHING_RAN: SurfaceReport & Judgement = {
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

export function assembleResult(filled: Partial<SurfaceReport & Judgement>, identity: RunIdentity): HarnessResult {
  const parts = { ...NOTHING_RAN, ...filled };
  const [passed, failed, skipped] = (['passed', 'failed', 'skipped'] as const).map((status) =>
    parts.checks.filter((check) => check.status === status),
  );
  const verdict = failed.length > 0 ? 'failed' : passed.length > 0 ? 'passed' : 'complete';
  const summary = failed[0]?.message ?? summarize(parts, passed, skipped);
  const counts = { passed: passed.length, failed: failed.length, skipped: skipped.length };
  return { verdict, summary, ...counts, ...parts, ...identity, tracePath: null };
}

function summarize(parts: SurfaceReport & Judgement, passed: Check[], skipped: Check[]): string {
  const { surfaces, surface, deviceInfo, metrics, benchmark } = parts;
  const where = surfaces ? 'on both surfaces' : `on the ${surface} surface (${deviceInfo?.name})`;
  if (passed.length > 0) {
    return `${passed.length} checks passed ${where}${skipped.length > 0 ? `, and ${skipped.length} did not run` : ''}.`;
  }
  const tokens = `${metrics?.tokensGenerated} ${metrics?.tokensGenerated === 1 ? 'token' : 'tokens'}`;
  return benchmark ? `Timed ${benchmark.timedRuns} runs of ${tokens} ${where}.` : `Generated ${tokens} ${where}.`;
}
