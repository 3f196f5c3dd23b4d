import { sameItems } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import type { Tokenizer } from '../../model/model.ts';
import { patchTokenizer } from '../../model/patch/patch-tokenizer.ts';
import type { TokenizerPatch } from '../../model/patch/schema.ts';
import { encodePrompt, type Prompt } from '../../model/tokenizer/prompt.ts';
import { BOS_CAUSES, TEXT_CAUSES } from '../causes/catalogue.ts';
import type { Divergence, TokenComparison } from '../result.ts';
import { alignTokens, differencesOf } from './align.ts';
import { leadingCount, spell, type TokenCause, type TokenHypothesis, type TokenSite } from './token-cause.ts';

export interface TokenVerdict {
  expected: number[];
  divergence: Divergence | null;
  /** The mistakes that together give the candidate's IDs. */
  proven: (TokenHypothesis & { cause: TokenCause })[];
  pattern: string[];
  warnings: string[];
}

export function judgeTokens(tokenizer: Tokenizer, prompt: Prompt, actual: number[]): TokenVerdict {
  const text = prompt.messages ? tokenizer.renderChat(prompt.messages) : prompt.text;
  const { expected, warnings } = expectedFor(tokenizer, prompt, text, actual);
  const divergence = tokenDivergence(expected, actual);
  if (!divergence) return { expected, divergence, proven: [], pattern: [], warnings };

  const chat = prompt.messages ? { messages: prompt.messages, rendered: prompt.text } : null;
  const proven = explain({ tokenizer, text, expected, actual, chat }, prompt);
  const [{ from, to }] = differencesOf(expected, actual);
  const pattern = [
    `At token ${divergence.token} the candidate has ${spell(tokenizer, to)}, and the reference ${spell(tokenizer, from)}.`,
    `The candidate's IDs spell ${JSON.stringify(tokenizer.decode(actual).slice(0, 200))}. Check that this is its prompt.`,
  ];
  return { expected, divergence, proven, pattern, warnings };
}

export function tokenDivergence(expected: number[], actual: number[]): Divergence | null {
  if (sameItems(expected, actual)) return null;
  const differing = actual.findIndex((id, index) => id !== expected[index]);
  const changed = differencesOf(expected, actual).reduce(
    (sum, { from, to }) => sum + Math.max(from.length, to.length),
    0,
  );
  const token = differing < 0 ? actual.length : differing;
  return { boundary: 'tokens', layer: null, token, error: changed / Math.max(expected.length, 1), allowance: 0 };
}

/** In two cases one BOS is as right as what Transformers does by default, so the candidate's choice stands. */
function expectedFor(
  tokenizer: Tokenizer,
  prompt: Prompt,
  text: string,
  actual: number[],
): { expected: number[]; warnings: string[] } {
  const { bosId } = tokenizer;
  const expected = encodePrompt(tokenizer, prompt);
  const [count, actualCount] = [leadingCount(expected, bosId), leadingCount(actual, bosId)];
  if (count === 2 && actualCount === 1) return { expected: expected.slice(1), warnings: [] };
  if (count === 2 && actualCount === 2) {
    return { expected, warnings: ['The prompt starts with BOS and the tokenizer adds another, on both sides.'] };
  }
  const withBos = prompt.messages && count === 0 && actualCount > 0 ? tokenizer.encode(text) : expected;
  if (withBos[0] !== bosId || count > 0) return { expected, warnings: [] };
  const warning =
    "The candidate puts the tokenizer's BOS before a chat template that has none. Transformers would not.";
  return { expected: withBos, warnings: [warning] };
}

/** At most one mistake about BOS, and one about the text. */
function explain(site: TokenSite, prompt: Prompt): TokenVerdict['proven'] {
  const proposalsOf = (causes: readonly TokenCause[], at: TokenSite): TokenVerdict['proven'] =>
    causes.flatMap((cause) => cause.propose(at).map((hypothesis) => ({ ...hypothesis, cause })));
  const keptBos = leadingCount(site.expected, site.tokenizer.bosId) === 1 && site.actual[0] === site.tokenizer.bosId;
  const idsWith = (mistakes: TokenHypothesis[]): number[] | null => {
    const patch: TokenizerPatch = Object.assign(keptBos ? { bos: 'once' } : {}, ...mistakes.map(({ patch }) => patch));
    try {
      return encodePrompt(patchTokenizer(site.tokenizer, patch), prompt);
    } catch (error) {
      if (error instanceof FaultlineError) return null;
      throw error;
    }
  };

  const aboutBos = proposalsOf(BOS_CAUSES, site);
  const explanations = [
    ...aboutBos.map((mistake) => [mistake]),
    ...proposalsOf(TEXT_CAUSES, site).map((mistake) => [mistake]),
    ...aboutBos.flatMap((first) => {
      const rest = { ...site, expected: idsWith([first]) ?? site.expected };
      return proposalsOf(TEXT_CAUSES, rest).map((second) => [first, second]);
    }),
  ];
  return explanations.find((mistakes) => sameItems(idsWith(mistakes) ?? [], site.actual)) ?? [];
}

export function compareTokens(
  tokenizer: Tokenizer | null,
  prompt: string | null,
  expected: number[] | null,
  { tokens, promptTokens }: { tokens: number[]; promptTokens: number },
): TokenComparison {
  const describe = (ids: number[]): TokenComparison['candidate'] =>
    ids.map((id) => ({ id, text: tokenizer?.decode([id]) ?? '' }));
  const actual = tokens.slice(0, promptTokens);
  const outcome = expected && sameItems(expected, actual) ? 'match' : 'diverged';
  return {
    status: expected ? outcome : 'not-compared',
    prompt,
    reference: describe(expected ?? []),
    candidate: describe(actual),
    alignment: alignTokens(expected ?? [], actual),
    generated: describe(tokens.slice(promptTokens)),
  };
}
