import type { Prompt } from '../../model/tokenizer/prompt.ts';
import type { Gap } from '../../trace/trace.ts';
import type { CheckId, Passage } from './passage.ts';

/** What a server made of one prompt. */
export interface Tokenized {
  check: 'tokens' | 'template';
  /** For a chat, `text` is the server's own rendering where that is known. */
  prompt: Prompt;
  /** How many tokens it counted. */
  count: number;
  /** Null where no IDs that we tried have that count and fit the answer. */
  ids: number[] | null;
  /** `given` by the server, `shown` by its answer, or only `counted`. */
  source: 'given' | 'shown' | 'counted';
}

/** All that was learned from a server or a saved answer, before any of it is judged. */
export interface Testimony {
  tokenized: Tokenized[];
  passages: Passage[];
  /** Each check that was not made, and why, as a clause. */
  skipped: Map<CheckId, string>;
  setAside: Gap[];
  warnings: string[];
}

export function emptyTestimony(): Testimony {
  return { tokenized: [], passages: [], skipped: new Map(), setAside: [], warnings: [] };
}
