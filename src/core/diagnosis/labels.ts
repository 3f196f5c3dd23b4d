import { isBoundary } from '../trace/boundaries.ts';
import type { Gap } from '../trace/trace.ts';
import { NON_FINITE_ERROR, type DiagnosisResult } from './result.ts';

/** A relative error: 7.1%, 3.2e-6. */
export function relativeError(error: number | null): string {
  if (error === null) return '–';
  if (error >= NON_FINITE_ERROR) return 'not finite';
  if (error === 0) return '0';
  if (error < 0.001 || error >= 1000) return error.toExponential(1).replace('e+', 'e');
  return `${Number((100 * error).toPrecision(error < 1 ? 2 : 3)).toLocaleString('en-US')}%`;
}

/** "q_post_rope in layer 0", "logits": the cell of the map. */
export function place({ layer, ...at }: { step?: string; boundary: string; layer: number | null }): string {
  return layer === null ? cellOf(at) : `${cellOf(at)} in layer ${layer}`;
}

export function placeOfStage({ step, layer }: { step: string; layer: number | null }): string {
  return place({ boundary: step, layer });
}

/** The gaps that the summary does not already give. */
export function openGaps({ gaps, summary }: Pick<DiagnosisResult, 'gaps' | 'summary'>): Gap[] {
  return gaps.filter(({ what }) => !summary.includes(what));
}

/** The boundary whose cell of the map shows a stage, or a divergence. A finer step has no cell of its own. */
export function cellOf({ step, boundary }: { step?: string; boundary: string }): string {
  return step !== undefined && isBoundary(step) ? step : boundary;
}
