import { F16_MAX } from '../../../compute/floats.ts';
import { formatSetting } from '../../../wording.ts';
import { holdsNonFinite } from '../../judging/non-finite.ts';
import type { TensorHypothesis, TensorCause } from '../../search/hypothesis.ts';
import { f16Overflow } from '../f16-overflow.ts';

/** The value that overflows may be one that the module never gives out, so only the recording can suggest it. */
export const overflowInModule: TensorCause = {
  ...f16Overflow,
  propose({ stage, recording }) {
    const inF16: TensorHypothesis = {
      phases: ['both'],
      patch: () => ({ precision: { activations: 'f16' } }),
      explain: () => `A value on the way to ${stage.name} passes ${formatSetting(F16_MAX)}, where F16 ends.`,
    };
    return holdsNonFinite(stage.name, recording) ? [inF16] : [];
  },
};
