// Whether a server turns text and chats into the reference's tokens.
import type { Tokenizer } from '../../model/model.ts';
import { encodePrompt } from '../../model/tokenizer/prompt.ts';
import { tokenCauses } from '../report/name-causes.ts';
import type { Cause } from '../result.ts';
import { judgeTokens, type TokenVerdict } from '../tokens/judge-tokens.ts';
import type { Tokenized } from './testimony.ts';

interface JudgedPrompt extends Tokenized {
  verdict: TokenVerdict;
}

export interface PromptsVerdict {
  all: JudgedPrompt[];
  /** The one to show: the first that is wrong, or else the first. */
  shown: JudgedPrompt | null;
  causes: Cause[];
}

export function judgePrompts(tokenized: Tokenized[], tokenizer: Tokenizer): PromptsVerdict {
  const inOrder = tokenized.toSorted((a, b) => Number(a.check === 'template') - Number(b.check === 'template'));
  const all = inOrder.map((one) => ({
    ...one,
    verdict: one.ids ? judgeTokens(tokenizer, one.prompt, one.ids) : miscounted(one, tokenizer),
  }));
  const wrong = all.filter(({ verdict }) => verdict.divergence);
  const causes = wrong.flatMap(({ verdict, source }) => tokenCauses(verdict, null, source !== 'counted'));
  const ofEachKind = [...Map.groupBy(causes, ({ id }) => id).values()];
  return {
    all,
    shown: wrong.find(({ verdict }) => verdict.proven.length > 0) ?? wrong[0] ?? all[0] ?? null,
    causes: ofEachKind.map((alike) => alike.find(({ confirmed }) => confirmed) ?? alike[0]),
  };
}

/** Other rules for splitting leave most of a text's IDs as they were. Another vocabulary leaves them only by chance. */
export function hasAnotherVocabulary({ shown }: PromptsVerdict): boolean {
  if (!shown?.ids) return false;
  const expected = new Set(shown.verdict.expected);
  return shown.ids.filter((id) => expected.has(id)).length < shown.ids.length / 2;
}

function miscounted({ prompt, count }: Tokenized, tokenizer: Tokenizer): TokenVerdict {
  const expected = encodePrompt(tokenizer, prompt);
  const error = Math.abs(count - expected.length) / expected.length;
  const [what, suspect] = prompt.messages
    ? ['a chat', 'Its chat template is likely another, or it adds a system message']
    : ['a text', 'It splits the text otherwise, or adds tokens to it'];
  return {
    expected,
    divergence: { boundary: 'tokens', layer: null, token: null, error, allowance: 0 },
    proven: [],
    pattern: [
      `The server counts ${count} tokens in ${what} of which the reference makes ${expected.length}.`,
      `${suspect}. It does not give its IDs; its log may print them.`,
    ],
    warnings: [],
  };
}
