// What a diagnosis would refuse in a name map. It needs only plain facts, so the editor can say it as the user types.
import { formatShape } from '../../formats/shape.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import { count, formatSetting } from '../../wording.ts';
import type { Placement } from './name-map.ts';

export interface SizedTensor {
  dtype: string;
  shape: number[];
  /** Null where it holds no rows of floats for the tokens. Absent where its tokens cannot be told. */
  rows?: { rowCount: number; width: number; firstRow?: number } | null;
}

export interface MapLimits {
  tokenCount: number;
  model?: {
    name: string;
    layerCount: number;
    /** By step. */
    widths: Record<string, number>;
    /** Logits may have more or less padding than the model. */
    fewestLogits: number;
  };
}

export function fitsTokens({ rows }: SizedTensor, placement: Placement, tokenCount: number): boolean {
  return !!rows && (rows.firstRow ?? placement.firstRow ?? 0) + rows.rowCount <= tokenCount;
}

export function describeMisfit({ dtype, shape }: SizedTensor, { step }: Placement, tokenCount: number): string {
  return `${dtype} ${formatShape(shape)}, which does not fit ${step} for ${tokenCount} tokens`;
}

/** Why the tensor cannot be what the placement says; null where it may be. */
export function misplacement(tensor: SizedTensor, placement: Placement, limits: MapLimits): string | null {
  const { step } = placement;
  const { tokenCount, model } = limits;
  if (step === '' || step === 'tokens' || tensor.rows === undefined) return null;
  if (!tensor.rows || !fitsTokens(tensor, placement, tokenCount)) {
    return `It is ${describeMisfit(tensor, placement, tokenCount)}.`;
  }
  if (!model) return null;
  if ((parseStepName(step)?.layer ?? 0) >= model.layerCount) {
    return `${model.name} has only ${count(model.layerCount, 'layer')}, counted from 0.`;
  }
  const { width } = tensor.rows;
  const wanted = Object.hasOwn(model.widths, step) ? model.widths[step] : width;
  if (width === wanted || (step === 'logits' && width >= model.fewestLogits)) return null;
  return `It is ${formatSetting(width)} wide, and ${step} is ${formatSetting(wanted)} wide in ${model.name}.`;
}
