// Zeros are no damage in a bias or a table of zero points, so the scan lets them pass. In scales they are.
import { errorFinding } from '../../formats/damage.ts';
import type { Finding } from '../../formats/finding.ts';
import type { ModelInspection } from '../../model/inspect-model.ts';
import type { CheckResult } from '../check-result.ts';

export function findLostScales({ bindings }: ModelInspection, { tensors }: Pick<CheckResult, 'tensors'>): Finding[] {
  const statistics = new Map(tensors.map((tensor) => [tensor.name, tensor.statistics]));
  const packings = new Set(bindings.values().flatMap(({ stored }) => (stored.packing ? [stored.packing] : [])));
  return [...packings].flatMap(({ scales, offsets, codes, divisor }) => {
    const parts = {
      codes: codes.tensor,
      scales: scales.tensor,
      'zero points': offsets?.tensor,
      'global scale': divisor,
    };
    return Object.entries(parts).flatMap(([role, tensor]) => {
      const values = tensor && statistics.get(tensor.name);
      // The scan has reported codes whose name says that they are weights.
      if (!values || values.min !== 0 || values.max !== 0 || tensor.name.endsWith('weight')) return [];
      const [{ file }] = tensor.spans;
      const message = `${tensor.name} is all zeros, so the matrix has lost its ${role}. Download or quantize ${file} again.`;
      return errorFinding('zero-filled', file, message, tensor.name);
    });
  });
}
