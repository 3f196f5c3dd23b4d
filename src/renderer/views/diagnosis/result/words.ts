const VISIBLE: Record<string, string> = { ' ': '·', '\n': '↵', '\t': '⇥', '\r': '␍' };

/** A token's text, with a mark for each character that would not show. */
export function visibleText(text: string): string {
  const codeOf = (character: string): string =>
    `‹${character.codePointAt(0)?.toString(16).toUpperCase().padStart(2, '0')}›`;
  return text.replace(/[\p{Z}\p{Cc}\p{Cf}]/gu, (character) => VISIBLE[character] ?? codeOf(character));
}

export function tokenLabel({ id, text }: { id: number; text: string }): string {
  return text ? visibleText(text) : `#${id}`;
}
