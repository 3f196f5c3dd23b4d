import { integers } from '../../compute/arrays.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

export const slidingWindow: TensorCause = {
  id: 'sliding-window',
  inRuntime:
    "The mask's comparison, or the choice of which layers slide. It shows only once the sequence is longer than " +
    'the window.',
  inFiles: 'The GGUF key attention.sliding_window, or attention.slidingWindow and layerPattern in an RDRR manifest.',
  fix: "Let token i see key j where i - j is less than the source's window, in the layers that have one.",
  propose(site) {
    const attention = suspectedAttention(site);
    if (!attention) return [];
    const correct = attention.window;
    const says = `the source says ${correct ?? 'all of them'}`;
    const length = site.sequence.tokens.length;
    const known = site.settings.layers.flatMap((layer) => layer.attention?.window ?? []);
    const likely = [
      ...known.flatMap((window) => [window, window + 1, window - 1, 2 * window, window >> 1]),
      // The first token to go wrong is the first that a too narrow window cuts short.
      ...(site.firstWrongToken === null ? [] : integers(site.firstWrongToken - 2, site.firstWrongToken)),
      ...integers(1, 12).map((power) => 2 ** power),
    ];
    const sizes = site.isCheap ? integers(2, length - 1) : likely;
    const sized: TensorHypothesis = {
      parameter: { choices: sizes.filter((size) => size > 1 && size < length && size !== correct) },
      patch: (window) => ({ attention: { window } }),
      explain: (window) => `Each token sees the last ${window} keys; ${says}.`,
    };
    const ignored: TensorHypothesis = {
      patch: () => ({ attention: { window: 'none' } }),
      explain: () => `Each token sees every earlier key, ${length} at most here; the source says the last ${correct}.`,
    };
    return known.length > 0 ? [ignored, sized] : [sized];
  },
};
