// Parts of a result in words, for the terminal and the window alike.
import type { ExpertStats, KernelUse } from '../gpu/engine-types.ts';
import { count, formatBytes, formatNumber } from '../wording.ts';
import type { Metrics, SurfaceReport } from './result.ts';
import type { CacheReport, ProbeReading } from './surface.ts';

/** Where and how a run happened. A fact that does not apply is null. */
export function runFacts(report: SurfaceReport): Record<string, string | null> {
  const { surface, deviceInfo, browser, cache, memoryStats, kernels, metrics } = report;
  const variants = kernels?.used.map(kernelName);
  const widenedTypes = [...new Set(kernels?.widened.map(({ from }) => from))].join(', ');
  return {
    Surface: surface,
    Adapter: deviceInfo && `${deviceInfo.name}${deviceInfo.isSoftware ? ' (software)' : ''}`,
    Browser: browser && [browser.channel, browser.version].filter(Boolean).join(' '),
    Cache: cache && describeCache(cache),
    Tokens: metrics && describeTokens(metrics),
    'Decode loop':
      metrics && `${count(metrics.batching.submits, 'submit')}, ${count(metrics.batching.readbacks, 'readback')}`,
    'Model load': metrics && `${formatNumber(metrics.modelLoadMs)} ms`,
    'GPU time': metrics?.gpu
      ? `${formatNumber(metrics.gpu.prefillMs)} ms prefill, ${formatNumber(metrics.gpu.decodeMs)} ms decode`
      : null,
    Memory:
      memoryStats && `${formatBytes(memoryStats.peak)} at most, ${formatBytes(memoryStats.weights)} of it weights`,
    Experts: memoryStats?.experts ? describeExperts(memoryStats.experts) : null,
    Kernels: variants ? [...new Set(variants)].join(', ') : null,
    Widened: kernels?.widened.length ? `${kernels.widened.length} matrices, from ${widenedTypes} to F32` : null,
    Split: kernels?.split.length
      ? `${kernels.split.length} matrices, at ${formatBytes(kernels.maxBindingBytes)}`
      : null,
  };
}

export function kernelName({
  operation,
  variant,
  replaced,
}: Pick<KernelUse, 'operation' | 'variant' | 'replaced'>): string {
  return `${operation}/${replaced ? 'replacement' : variant}`;
}

/** "0=-2.569, 1=0.25" */
export function describeValues({ dims, values }: ProbeReading): string {
  return values
    .map((value, index) => `${dims[index]}=${typeof value === 'number' ? formatNumber(value, 5) : value}`)
    .join(', ');
}

export function describeStep(step: number | null): string {
  if (step === null) return 'run';
  return step === 0 ? 'prefill' : `decode ${step}`;
}

function describeCache({ state, fetchedBytes, reusedBytes, unstoredBytes }: CacheReport): string {
  const unstored = unstoredBytes > 0 ? `, no room for ${formatBytes(unstoredBytes)}` : '';
  return `${state}: ${formatBytes(fetchedBytes)} fetched, ${formatBytes(reusedBytes)} reused${unstored}`;
}

function describeExperts({ held, bytes, maxBytes, uploads }: ExpertStats): string {
  return `${count(uploads, 'upload')}; ${held} held, in ${formatBytes(bytes)} of ${formatBytes(maxBytes)}`;
}

function describeTokens({ prefillTokens, tokensGenerated, stopReason }: Metrics): string {
  return `${prefillTokens} in, ${tokensGenerated} out, ending at ${stopReason === 'eos' ? 'a stop token' : 'the limit'}`;
}
