import { sameItems } from '../../compute/arrays.ts';
import type { Tokenizer } from '../../model/model.ts';
import type { Trace } from '../../trace/trace.ts';
import { count } from '../../wording.ts';

/** Where a trace does not say where its prompt ends, the tokens after `promptIds` are taken as sampled. */
export function withPromptLength(trace: Trace, promptIds: number[] | null, tokenizer: Tokenizer | null): Trace {
  const { tokens, metadata } = trace;
  if (!tokens || !promptIds || metadata.promptTokens !== undefined) return trace;
  const rest = tokens.slice(promptIds.length);
  // One EOS after the prompt is a tokenizer's mistake. Without a tokenizer, any lone token may be that.
  const mayBeEos = rest.length === 1 && (!tokenizer || rest[0] === tokenizer.eosId);
  if (rest.length === 0 || mayBeEos || !sameItems(tokens.slice(0, promptIds.length), promptIds)) return trace;
  const note = `The trace has no promptTokens, so what follows the prompt, ${count(rest.length, 'token')}, is taken as sampled.`;
  return {
    ...trace,
    metadata: { ...metadata, promptTokens: promptIds.length, notes: [...(metadata.notes ?? []), note] },
  };
}
