// A match on the runtime's own token IDs says nothing of how it came by them.
import type { Tokenizer } from '../../model/model.ts';
import type { Prompt } from '../../model/tokenizer/prompt.ts';

interface TokenEvidence {
  tokenizer: Tokenizer | null;
  prompt: Prompt | null;
}

export function whyTokensUnchecked({ tokenizer, prompt }: TokenEvidence): string {
  if (!tokenizer) return 'the reference has no tokenizer that can be read';
  return prompt ? 'the trace holds no token IDs' : 'the trace does not hold its prompt: give it with --prompt';
}

/** For the verdict's own sentence. */
export function uncheckedTokens(evidence: TokenEvidence, tokens: number[]): string {
  const { tokenizer } = evidence;
  const bos = tokenizer?.bosId ?? null;
  const lacksBos = bos !== null && tokenizer?.encode('a')[0] === bos && tokens[0] !== bos;
  const hint = lacksBos ? " Its IDs do not begin with BOS, which the reference's tokenizer adds." : '';
  return `Tokenization was not checked, since ${whyTokensUnchecked(evidence)}.${hint}`;
}
