import type { SamplingHypothesis } from '../sampling/sampling-cause.ts';
import type { CauseText } from '../search/hypothesis.ts';

interface StopSite {
  /** The sampled tokens, the last of which was not fed, and the index in the sequence of the first. */
  sampled: number[];
  firstIndex: number;
  /** The sampled tokens that were fed back in. */
  fedCount: number;
  stopReason: 'eos' | 'length';
  eosTokenIds: number[];
  isSpecial(token: number): boolean;
  spell(token: number): string;
}

export const stopTokens: CauseText & { propose(site: StopSite): (SamplingHypothesis & { index: number }) | null } = {
  id: 'stop-tokens',
  inRuntime:
    'The code that reads eos_token_id, which is often a list and differs between config.json and ' +
    'generation_config.json.',
  inFiles: "A GGUF's tokenizer.ggml.eos_token_id, which holds only one.",
  fix: 'Stop at each token that the source lists as EOS, and at no other.',
  propose({ sampled, firstIndex, fedCount, stopReason, eosTokenIds, isSpecial, spell }) {
    const fed = sampled.slice(0, fedCount);
    const last = sampled[sampled.length - 1];
    // A runtime may feed the token that it then stops at.
    const passed = fed.findIndex(
      (token, at) => eosTokenIds.includes(token) && (at < sampled.length - 1 || stopReason === 'length'),
    );
    if (passed >= 0) {
      return {
        confirmed: true,
        index: firstIndex + passed,
        explanation: `Generation goes on past ${spell(fed[passed])}, where the source stops.`,
        patch: { model: { eosTokenIds: eosTokenIds.filter((token) => !fed.includes(token)) } },
      };
    }
    // Chat runtimes rightly stop at an end-of-turn marker that the config does not list.
    const knowsLast = sampled.length > fedCount;
    if (stopReason !== 'eos' || !knowsLast || eosTokenIds.includes(last) || isSpecial(last)) return null;
    return {
      confirmed: true,
      index: firstIndex + sampled.length - 1,
      explanation: `Generation stops at ${spell(last)}; the source stops only at ${eosTokenIds.map(spell).join(' or ')}.`,
      patch: { model: { eosTokenIds: [...eosTokenIds, last] } },
    };
  },
};
