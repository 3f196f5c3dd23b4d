import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { weightsLabel } from './names.ts';
import { suspectsOf, transforming } from './sites.ts';

export const convolutionOrder: TensorCause = {
  id: 'convolution-order',
  inRuntime: "The convolution's kernel, or the order of its cached inputs. PyTorch's Conv1d does not flip its taps.",
  inFiles: 'A converter that flips the taps for a library that does not want it.',
  fix: "Multiply the last tap by the token's own input, and the first by the oldest.",
  propose: (site) =>
    suspectsOf(site, 'convolution').map(({ weights: [kernel] }) => {
      const reverse = (): NetworkPatch => transforming([kernel], { reverse: true });
      const explain = (): string =>
        `The ${kernel.columns} taps of ${weightsLabel([kernel])} are applied in reverse order.`;
      return { patch: reverse, undo: reverse, explain };
    }),
};
