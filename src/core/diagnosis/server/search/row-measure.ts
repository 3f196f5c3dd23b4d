// How a trial's logits are held against a server's rows.
import type { Measured } from '../meter.ts';
import { residualsOfRow } from '../misfit.ts';
import type { Row } from '../passage.ts';
import { unflattening } from './choices.ts';
import { farResidualsOf, isFarOut, lossOfSpreadAlone } from './far.ts';

export interface RowMeasure {
  /** Whether the answers are garbage, so that a small step says nothing of the way to go. */
  isFar: boolean;
  /** A patch that leaves this loss has found nothing, however much it has removed. */
  idleLoss: number;
  residualsOf(row: Row, patched: Float32Array, unpatched: Float32Array): number[];
  /** How many residuals a row of log-probabilities has. */
  sizeOf(row: Row): number;
}

const NEAR: RowMeasure = {
  isFar: false,
  idleLoss: Infinity,
  residualsOf(row, patched, unpatched) {
    const scale = row.logprobs.length > 0 ? 1 : unflattening(unpatched, patched);
    return residualsOfRow(row, patched).map((residual) => scale * residual);
  },
  sizeOf: ({ ids }) => ids.length,
};

export function measureFor(measured: Pick<Measured, 'passage' | 'logits'>[]): RowMeasure {
  if (!isFarOut(measured)) return NEAR;
  return {
    isFar: true,
    // The right spread with an unrelated shape is no find.
    idleLoss: lossOfSpreadAlone(measured) / 2,
    residualsOf: farResidualsOf,
    sizeOf: ({ logprobs }) => logprobs.length + 1,
  };
}
