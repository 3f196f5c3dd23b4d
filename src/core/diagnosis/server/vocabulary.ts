// For servers that name a token only by its text.
import type { Tokenizer } from '../../model/model.ts';

/** Null marks a text that several tokens have. */
const tables = new WeakMap<Tokenizer, Map<string, number | null>>();

/** Undefined where no token has this text, or several do. */
export function idOfText(tokenizer: Tokenizer, text: string): number | undefined {
  const table = tables.get(tokenizer) ?? tableOf(tokenizer);
  tables.set(tokenizer, table);
  return table.get(text) ?? undefined;
}

function tableOf(tokenizer: Tokenizer): Map<string, number | null> {
  const table = new Map<string, number | null>();
  const bytes = new Map<string, number>();
  for (let id = 0; id < tokenizer.size; id++) {
    const text = tokenizer.decode([id]);
    if (text === '' || text.includes('\uFFFD')) continue;
    if (/^<0x[\dA-F]{2}>$/.test(tokenizer.piece(id) ?? '')) bytes.set(text, id);
    else table.set(text, table.has(text) ? null : id);
  }
  // A model all but never predicts the byte for a character that has a token of its own.
  for (const [text, id] of bytes) if (!table.has(text)) table.set(text, id);
  return table;
}
