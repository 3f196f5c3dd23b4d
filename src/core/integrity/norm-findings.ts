// Whether a norm's weights may be zeros depends on the architecture: Gemma adds 1 to them, and Llama does not.
import { errorFinding } from '../formats/damage.ts';
import { errorsIn, type Finding } from '../formats/finding.ts';
import type { ModelInspection } from '../model/inspect-model.ts';
import type { CheckResult } from './check-result.ts';
import { normOf } from './compare/compare-weights.ts';

/** Norms that multiply every value by zero, apart from those whose damage is already among the `findings`. */
export function findDeadNorms(
  { spec, bindings }: ModelInspection,
  { tensors, findings }: Pick<CheckResult, 'tensors' | 'findings'>,
): Finding[] {
  const summaries = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  const reported = new Set(errorsIn(findings).map(({ tensor }) => tensor));
  return [...bindings].flatMap(([weight, { stored, addedOffset }]) => {
    const norm = spec && normOf(spec, weight);
    const statistics = summaries.get(stored.name)?.statistics;
    if (!norm || !statistics || reported.has(stored.name)) return [];
    const deadValue = addedOffset - norm.weightOffset;
    if (statistics.min !== deadValue || statistics.max !== deadValue) return [];
    const [{ file }] = stored.spans;
    const message =
      `${stored.name} is all ${deadValue === 0 ? 'zeros' : deadValue}, so this norm lets nothing through. ` +
      `Download or convert ${file} again.`;
    return errorFinding('zero-filled', file, message, stored.name);
  });
}
