// Chooses between the stages that a wrong tensor may be, by every clue short of proof.
import { isBoundary } from '../../../trace/boundaries.ts';
import type { Board, TensorSeries, Option, DumpTensor } from './board.ts';
import { isOfNumber, windowOf, type Candidates } from './candidates.ts';
import type { Member } from './series.ts';
import { ruleOf, ruleOfSeries } from './series-rules.ts';
import { CLOSE, compareRows, MARGIN, RELATED, type Likeness } from './likeness.ts';
import { isHiddenStates } from './name-hints.ts';

export interface SeatQuestion {
  board: Board;
  member: Member<DumpTensor>;
  series: TensorSeries;
  allSeries: TensorSeries[];
  /** The tensors as they were saved, where that is known. */
  order: DumpTensor[] | null;
}

/** Applies each clue in turn, the strongest first. One that no option satisfies says nothing. The best is first. */
export function narrow(question: SeatQuestion, kind: Candidates['kind'], all: Option[]): Option[] {
  const { board, member, series, allSeries, order } = question;
  const { tensor } = member;
  let options = all;
  const keep = (test: (option: Option) => boolean): void => {
    if (options.some(test)) options = options.filter(test);
  };
  const least = (measure: keyof Likeness): number => board.ranked(tensor, options, measure)[0].distance;
  const keepNearest = (measure: keyof Likeness, within: number, margin: number): void => {
    const nearest = least(measure);
    if (nearest < within) keep((option) => board.likeness(tensor, option)[measure] <= margin * nearest + 1e-5);
  };
  if (kind === 'end') {
    keepNearest('meanError', Infinity, 2);
    keep(({ slot }) => isHiddenStates(tensor.name) && slot.role === 'final_norm');
    keepNearest('meanError', Infinity, 1.25);
    return options;
  }

  const isWhereSaved = windowOf(board, tensor, order);
  keepNearest('firstError', CLOSE, MARGIN);
  keep(({ slot }) => tensor.hint.allows(slot.role));
  keep(({ slot }) => isWhereSaved?.(slot) ?? true);
  keepNearest('angle', CLOSE, MARGIN);

  // Series count their layers alike, and else from their first number.
  const offsets = allSeries.flatMap((other) => ruleOfSeries(board, other)?.offset ?? []);
  const offsetOf = (option: Option): number => ruleOf(board, member.number, option)?.offset ?? NaN;
  if (kind === 'single' && offsets.length > 0) keep(({ slot }) => isOfNumber(board, member, slot));
  if (kind === 'series') {
    keep((option) => offsets.includes(offsetOf(option)));
    // Transformers' list is one longer than the layers, and begins with the embeddings.
    const isWholeList = isHiddenStates(tensor.name) && series.length === board.layerCount + 1;
    keep((option) => isWholeList && offsetOf(option) === 1);
    keep((option) => offsetOf(option) === (member.number === 1 ? 1 : 0));
  }
  // Whoever saves one tensor a layer saves the residual stream, which may be much like the parts that it sums.
  const others = allSeries.filter((other) => other !== series && other.length > 1);
  if (kind === 'series' && carriesOn(series) && !others.some(carriesOn)) keep(isStream);
  if (kind === 'series' && others.length === 0) {
    const limit = 2 * least('meanError');
    keep((option) => isStream(option) && board.likeness(tensor, option).meanError <= limit);
  }
  keepNearest('angle', RELATED, 2);

  // What people save, where nothing else tells: boundaries, and above all the residual stream.
  keep(({ slot }) => slot.step !== null && isBoundary(slot.step));
  if (kind === 'series' && carriesOn(series)) keep(isStream);
  const firstLayer = options[0].slot.layer;
  if (isWhereSaved) keep(({ slot }) => slot.layer === firstLayer || slot.layer === null);
  keepNearest('angle', RELATED, 1.25);
  keep(({ isAdjacent }) => !isAdjacent);
  // RoPE leaves the first token alone, so a tensor that is right there and wrong later has been through it.
  keep((option) => option.slot.operation === 'rope' && board.likeness(tensor, option).firstError < CLOSE);
  return board.ranked(tensor, options, 'angle');
}

export function isStream({ slot }: Option): boolean {
  return slot.role === 'layer_output' || slot.role === 'embeddings';
}

/** Each layer adds to the residual stream, so one layer's is like the next one's. Their branches are unrelated. */
export function carriesOn(series: TensorSeries): boolean {
  const lastRows = series.map(({ tensor: { rows } }) => rows.values.subarray(-rows.width));
  const related = lastRows.slice(1).filter((row, before) => compareRows(row, lastRows[before]).angle < RELATED);
  return 2 * related.length >= series.length - 1;
}
