// Whether a norm's weights may be zeros depends on the architecture: Gemma adds 1 to them, and Llama does not.
import type { StoredTensor } from '../formats/artifact.ts';
import { errorFinding } from '../formats/damage.ts';
import { errorsIn, type Finding } from '../formats/finding.ts';
import type { ModelInspection } from '../model/inspect-model.ts';
import type { CheckResult } from './check-result.ts';
import { normOf } from './compare/compare-weights.ts';

export interface StoredNorm {
  stored: StoredTensor;
  /** The value in the file that multiplies by zero. */
  deadValue: number;
}

export function storedNorms({ spec, bindings }: ModelInspection): StoredNorm[] {
  const norms = bindings.entries().flatMap(([weight, { stored, addedOffset }]) => {
    const norm = spec && normOf(spec, weight);
    return norm ? [{ stored, deadValue: addedOffset - norm.weightOffset }] : [];
  });
  return [...norms];
}

/** Norms that multiply every value by zero, apart from those whose damage is already among the `findings`. */
export function findDeadNorms(
  norms: StoredNorm[],
  { tensors, findings }: Pick<CheckResult, 'tensors' | 'findings'>,
): Finding[] {
  const constants = tensors.filter(({ statistics }) => statistics && statistics.min === statistics.max);
  const values = new Map(constants.map(({ name, statistics }) => [name, statistics?.min]));
  const reported = new Set(errorsIn(findings).map(({ tensor }) => tensor));
  return norms.flatMap(({ stored, deadValue }) => {
    if (values.get(stored.name) !== deadValue || reported.has(stored.name)) return [];
    const [{ file }] = stored.spans;
    const message =
      `${stored.name} is all ${deadValue === 0 ? 'zeros' : deadValue}, so this norm lets nothing through. ` +
      `Download or convert ${file} again.`;
    return errorFinding('zero-filled', file, message, stored.name);
  });
}
