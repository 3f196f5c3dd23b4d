// Zeros are no damage in a bias or a table of zero points, so the scan lets them pass. In scales they are.
import { errorFinding } from '../../formats/damage.ts';
import type { Finding } from '../../formats/finding.ts';
import type { Packing } from '../../formats/packed/packing.ts';
import type { ModelInspection } from '../../model/inspect-model.ts';
import type { CheckResult } from '../check-result.ts';

export function packingsOf({ bindings }: ModelInspection): Packing[] {
  return [...new Set(bindings.values().flatMap(({ stored }) => (stored.packing ? [stored.packing] : [])))];
}

export function findLostScales(packings: Packing[], { tensors }: Pick<CheckResult, 'tensors'>): Finding[] {
  const zeros = tensors.filter(({ statistics }) => statistics?.min === 0 && statistics.max === 0);
  const allZeros = new Set(zeros.map(({ name }) => name));
  return packings.flatMap(({ scales, offsets, codes, divisor }) => {
    const parts = {
      codes: codes.tensor,
      scales: scales.tensor,
      'zero points': offsets?.tensor,
      'global scale': divisor,
    };
    return Object.entries(parts).flatMap(([role, tensor]) => {
      // The scan has reported codes whose name says that they are weights.
      if (!tensor || !allZeros.has(tensor.name) || tensor.name.endsWith('weight')) return [];
      const [{ file }] = tensor.spans;
      const message = `${tensor.name} is all zeros, so the matrix has lost its ${role}. Download or quantize ${file} again.`;
      return errorFinding('zero-filled', file, message, tensor.name);
    });
  });
}
