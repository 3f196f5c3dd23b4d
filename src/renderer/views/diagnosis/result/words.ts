import { NON_FINITE_ERROR, type StageStatus } from '../../../../core/diagnosis/result.ts';
import { formatNumber } from '../../../components/format.ts';

export const STATUS_WORDS: Record<StageStatus, string> = {
  match: 'within its allowance',
  diverged: 'diverged',
  'faulty-probe': 'faulty probe',
  inherited: 'inherits an error',
  'not-recorded': 'not recorded',
};

export function formatError(error: number | null): string {
  if (error === null) return '–';
  return error >= NON_FINITE_ERROR ? 'not finite' : formatNumber(error, 2);
}

export function placeOf({ boundary, layer }: { boundary: string; layer: number | null }): string {
  return layer === null ? boundary : `${boundary}, layer ${layer}`;
}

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
