import { F16_MAX } from '../../compute/floats.ts';
import { peakOf } from '../ladder/noise.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { number } from '../wording.ts';

export const f16Overflow: TensorCause = {
  id: 'f16-overflow',
  livesIn: 'The activation type. Models trained in BF16, Gemma above all, hold values that F16 cannot.',
  fix: 'Compute this stage and the residual stream in F32 or BF16.',
  async propose(site) {
    const span = await site.spanValues();
    const overflowing = span.find(({ output }) => peakOf(output) > 0.99 * F16_MAX);
    if (!overflowing) return [];
    const reach = `${overflowing.stage.name} reaches ${number(Math.round(peakOf(overflowing.output)))}`;
    return [
      {
        phases: ['both'],
        patch: () => ({ precision: { activations: 'f16' } }),
        explain: () => `${reach}, and F16 ends at ${number(F16_MAX)}.`,
      },
    ];
  },
};
