import { sameItems } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import type { Trace } from '../../trace/trace.ts';
import { bosDoubled } from '../causes/bos-doubled.ts';
import { bosMissing } from '../causes/bos-missing.ts';
import { differencesOf } from '../tokens/align.ts';
import { tokenDivergence, type TokenVerdict } from '../tokens/judge-tokens.ts';

/** Compares two prompts by their IDs alone. Null where a trace has none. */
export function judgeTokenIds(candidate: Trace, reference: Trace): TokenVerdict | null {
  const [actual, expected] = [candidate, reference].map(({ tokens, metadata }) =>
    tokens?.slice(0, metadata.promptTokens),
  );
  if (!actual || !expected) return null;
  const divergence = tokenDivergence(expected, actual);
  if (!divergence) return { expected, divergence, proven: [], pattern: [], warnings: [] };

  const [own, other] = [candidate.metadata, reference.metadata];
  if (own.prompt !== undefined && other.prompt !== undefined && own.prompt !== other.prompt && !own.messages) {
    throw new FaultlineError(
      'different-prompt',
      'The two traces are of different prompts. Capture both on the same text.',
    );
  }
  const [first] = expected;
  const proven: TokenVerdict['proven'] = [];
  if (sameItems(actual, expected.slice(1))) {
    const explanation = `The prompt lacks the reference's first token, ID ${first}, and is otherwise the same.`;
    proven.push({ cause: bosMissing, patch: { bos: 'none' }, explanation });
  } else if (sameItems(actual, [first, ...expected])) {
    const explanation = `The prompt has the reference's first token, ID ${first}, twice, and is otherwise the same.`;
    proven.push({ cause: bosDoubled, patch: { bos: 'twice' }, explanation });
  }
  const [{ from, to }] = differencesOf(expected, actual);
  const pattern = [
    `At token ${divergence.token} the candidate has IDs [${to.join(', ')}], and the reference [${from.join(', ')}].`,
  ];
  const warnings = proven.map(
    () => `No tokenizer is at hand, so ID ${first} is taken to be BOS because it comes first.`,
  );
  return { expected, divergence, proven, pattern, warnings };
}
