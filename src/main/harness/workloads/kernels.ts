import type { KernelCheck } from '../../../core/gpu/checks/run-checks.ts';
import { kernelName } from '../../../core/harness/describe.ts';
import { check, skippedCheck, type Check } from '../../../core/harness/result.ts';
import { describeSurface, type WorkloadContext, type WorkloadResult } from './workload.ts';

export async function verifyKernels({ plan, open, task }: WorkloadContext): Promise<WorkloadResult> {
  const surface = await open(plan.run.surface);
  const { checks: kernelChecks, failed } = await surface.checkKernels(plan.on[surface.name].config.kernels, task);
  const byKernel = Map.groupBy(kernelChecks, kernelName);
  const checks = [...byKernel].map(([name, cases]) => summarize(name, cases));
  return { ...describeSurface(surface), checks, kernelChecks, classification: failed > 0 ? 'numerics' : null };
}

function summarize(name: string, cases: KernelCheck[]): Check {
  const { passed = [], failed = [], skipped = [] } = Object.groupBy(cases, ({ status }) => status);
  if (failed.length > 0) {
    const [first] = failed;
    return check(
      name,
      false,
      `${name} fails ${failed.length} of ${cases.length} cases, first "${first.name}": ${first.problem}`,
    );
  }
  if (passed.length === 0) return skippedCheck(name, skipped[0].problem ?? 'No case ran.');
  // A case that was not even set up has no binding limit.
  const { tooLarge = [], unsupported = [] } = Object.groupBy(skipped, ({ maxBindingBytes }) =>
    maxBindingBytes > 0 ? 'tooLarge' : 'unsupported',
  );
  const unrun = tooLarge.length > 0 ? `; ${tooLarge.length} do not fit the binding limit` : '';
  const lacks = new Set(unsupported.map(({ problem }) => problem));
  return check(name, true, [`${passed.length} cases agree with the CPU${unrun}.`, ...lacks].join(' '));
}
