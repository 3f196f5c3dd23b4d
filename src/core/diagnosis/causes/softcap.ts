import type { NetworkPatch } from '../../model/patch/schema.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

export const softcap: TensorCause = {
  id: 'softcap',
  inRuntime:
    'The attention kernel or the last step of the head. Gemma 2 caps both and Gemma 3 neither, and fused ' +
    'attention kernels often lack the cap.',
  inFiles: 'attn_logit_softcapping and final_logit_softcapping, in the config, GGUF or manifest.',
  fix: "Apply cap * tanh(x / cap) exactly where the source's config sets a cap.",
  propose(site) {
    const attention = suspectedAttention(site);
    if (attention) return forms('Attention scores', attention.softcap, (cap) => ({ attention: { softcap: cap } }));
    if (!site.suspects.some((stage) => stage.step === 'logits')) return [];
    return forms('Logits', site.settings.logitSoftcap, (cap) => ({ logitSoftcap: cap }));
  },
};

function forms(
  what: string,
  correct: number | null,
  patch: (cap: number | 'none') => NetworkPatch,
): TensorHypothesis[] {
  const says = correct === null ? 'the source has no cap' : `the source says ${formatSetting(correct)}`;
  const capped: TensorHypothesis = {
    parameter: { low: 0.5, high: 2000, logarithmic: true, likely: [30, 50], correct: correct ?? undefined },
    patch,
    explain: (cap) => `${what} are soft-capped at ${formatSetting(cap)}; ${says}.`,
  };
  const uncapped = { patch: () => patch('none'), explain: () => `${what} are not capped; ${says}.` };
  return correct === null ? [capped] : [uncapped, capped];
}
