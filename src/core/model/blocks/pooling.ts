// An embedding model's output: one vector for the whole text.
import type { GraphBuilder, Value } from '../graph/builder.ts';
import type { PoolSpec } from '../graph/settings.ts';
import { COMMON_STEPS } from '../graph/steps.ts';

export function pooled(
  graph: GraphBuilder,
  hidden: Value,
  { mode, normalize }: PoolSpec & { normalize: boolean },
): void {
  const vector = graph.add(COMMON_STEPS.pooled, { operation: 'pool', settings: { mode } }, [hidden]);
  if (!normalize) return;
  // An RMS of 1 is a length of the root of the width.
  const norm = { kind: 'rms', epsilon: 1e-24, weightOffset: 0 } as const;
  const normed = graph.add('unit_rms', { operation: 'norm', settings: norm }, [vector], { role: 'unit_rms' });
  graph.add(COMMON_STEPS.normalized, { operation: 'scale', settings: { factor: vector.width ** -0.5 } }, [normed]);
}
