import type { TensorCause } from '../search/hypothesis.ts';
import { configKey } from './names.ts';
import { suspectedRope } from './sites.ts';

export const ropePairing: TensorCause = {
  id: 'rope-pairing',
  inRuntime: "The RoPE kernel's mode: in ggml, normal against NeoX.",
  inFiles: 'rope.ropeInterleaved in an RDRR manifest, or the architecture that a GGUF names.',
  fix: 'Pair the values as the weights expect: half-split for Hugging Face weights, adjacent for a Llama GGUF.',
  propose(site) {
    const rope = suspectedRope(site);
    if (!rope) return [];
    const pairs = { half: `value j with j + ${rope.rotaryDim / 2}`, adjacent: 'value 2j with 2j + 1' };
    const pairing = rope.pairing === 'half' ? 'adjacent' : 'half';
    return [
      {
        patch: () => ({ rope: { pairing } }),
        explain: () =>
          `RoPE turns ${pairs[pairing]}; the source turns ${pairs[rope.pairing]}${configKey(site, 'rope.pairing')}.`,
      },
    ];
  },
};
