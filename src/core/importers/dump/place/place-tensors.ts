// Decides which step of the model each tensor of a sequence is.
import type { PlainArray } from '../../../formats/plain-array.ts';
import type { Model } from '../../../model/model.ts';
import type { Task } from '../../../task.ts';
import type { Placement } from '../name-map.ts';
import { Board, type TensorSeries, type Option, type DumpTensor } from './board.ts';
import { answer, type SeatAnswer } from './by-place.ts';
import { placeByValues } from './by-values.ts';
import { findSeries, savedOrder } from './series.ts';
import { coversSeries, extendSeries, ruleOf, slotBy } from './series-rules.ts';
import { GuidedRun } from './guided-run.ts';
import { CLOSE } from './likeness.ts';
import { comparedTokens, readTensors } from './read-tensors.ts';

export interface Guess {
  /** The best guess, if there is one. */
  placement: Placement | null;
  /** Whether the guess is used. A sure guess of no placement is a tensor that has nothing to add. */
  isSure: boolean;
  /** Whether it is placed by its series, width, order and neighbours, rather than by its name or its own values. */
  isInferred?: boolean;
  reason: string;
  /** What would settle an unsure one, where a name map would only guess. */
  next?: string;
}

export interface Placing {
  arrays: PlainArray[];
  keepsOrder: boolean;
  tokens: number[];
  model: Model;
  /** The tensors whose steps are beyond question. */
  stated: ReadonlyMap<string, Placement>;
  /** The step that each name is sure to mean. */
  named: ReadonlyMap<string, string>;
}

/** Each question costs about as much as a run of the model. Tensors of a series need only one between them. */
const MOST_QUESTIONS = 200;

/** A guess for each tensor that is placed or like a step. */
export async function placeTensors(placing: Placing, task: Task): Promise<Map<string, Guess>> {
  const { tokens, model, stated, named } = placing;
  const arrays = placing.arrays.map((array) => ({ firstRow: stated.get(array.name)?.firstRow, ...array }));
  const run = new GuidedRun(model, tokens, comparedTokens(arrays, tokens.length), task);
  const board = new Board(run, await readTensors(arrays, run, tokens.length, model), model.spec.layerCount);
  for (const tensor of board.tensors) {
    const placement = stated.get(tensor.name);
    const slot = board.slotNamed(placement?.step ?? named.get(tensor.name) ?? '');
    tensor.named = slot ?? null;
    const isAdjacent = placement?.pairing === 'adjacent';
    if (placement && slot) board.seat(tensor, { slot, isAdjacent, reason: '', isInferred: false });
  }

  const allSeries = findSeries(board.tensors);
  await placeByValues(board, allSeries);
  const suggestions = await placeTheRest(board, allSeries, savedOrder(board.tensors, placing.keepsOrder));
  return new Map(
    board.tensors.flatMap((tensor) => {
      const guess = guessOf(board, tensor, suggestions.get(tensor));
      return guess ? [[tensor.name, guess]] : [];
    }),
  );
}

/**
 * Asks about one tensor at a time. A proven answer is taken at once. Failing any, the earliest likely one is, since the
 * tensors after it may then be known by their values. Gives the answers that stayed unsure.
 */
async function placeTheRest(
  board: Board,
  allSeries: TensorSeries[],
  order: DumpTensor[] | null,
): Promise<Map<DumpTensor, SeatAnswer>> {
  const answers = new Map<DumpTensor, SeatAnswer>();
  for (let asked = 0; asked < MOST_QUESTIONS;) {
    answers.clear();
    let taken: [DumpTensor, SeatAnswer] | undefined;
    for (const series of allSeries) {
      const member = series.find(({ tensor }) => !board.seats.has(tensor) && !tensor.named);
      if (!member || asked++ >= MOST_QUESTIONS) continue;
      const found = await answer({ board, member, series, allSeries, order });
      if (found) answers.set(member.tensor, found);
      if (found?.strength !== 'proven') continue;
      taken = [member.tensor, found];
      break;
    }
    taken ??= [...answers]
      .filter(([, { strength }]) => strength === 'likely')
      .sort(([, a], [, b]) => a.slot.index - b.slot.index)[0];
    if (!taken) break;
    answers.delete(taken[0]);
    board.seat(...taken);
    for (const series of allSeries) extendSeries(board, series);
    await placeByValues(board, allSeries);
  }
  return new Map([...answers, ...allSeries.flatMap((series) => suggestionsFor(board, series, answers))]);
}

/** What is suggested for a series' first member is so for the others, each in its own layer. */
function suggestionsFor(
  board: Board,
  series: TensorSeries,
  answers: Map<DumpTensor, SeatAnswer>,
): [DumpTensor, SeatAnswer][] {
  const first = answers.get(series[0].tensor);
  const rule = first && ruleOf(board, series[0].number, first);
  if (!rule || !coversSeries(board, rule, series)) return [];
  const reason = `It is numbered like ${series[0].tensor.name}, which may be that step of another layer.`;
  return series.slice(1).flatMap((member): [DumpTensor, SeatAnswer][] => {
    const slot = slotBy(board, rule, member);
    return slot && board.isFree(slot) ? [[member.tensor, { ...first, slot, reason }]] : [];
  });
}

function guessOf(board: Board, tensor: DumpTensor, suggestion: SeatAnswer | undefined): Guess | null {
  const seat = board.seats.get(tensor);
  if (!seat) {
    if (suggestion?.next) return { placement: null, isSure: false, reason: suggestion.reason, next: suggestion.next };
    return suggestion?.slot.step
      ? { placement: placementOf(suggestion), isSure: false, reason: suggestion.reason }
      : null;
  }
  const { slot, reason, isInferred } = seat;
  const isRight = board.likeness(tensor, seat).meanError < CLOSE;
  if (slot.step) return { placement: placementOf(seat), isSure: true, isInferred: isInferred && !isRight, reason };
  // Only a few of its rows are compared here, so a later step must speak for the others.
  const isCovered =
    board.isFollowed(slot) || slot.inputs.some((input) => input === 'logits' && board.holders.has(input));
  const what = `It is ${slot.name.replaceAll('_', ' ')}, a value between two boundaries`;
  if (isRight && isCovered) return { placement: null, isSure: true, reason: `${what}, and it agrees with them.` };
  const problem = isRight ? 'no later boundary was saved' : 'it differs from what they give';
  return { placement: null, isSure: false, reason: `${what}, and ${problem}.` };
}

function placementOf({ slot, isAdjacent }: Option): Placement {
  return isAdjacent ? { step: slot.name, pairing: 'adjacent' } : { step: slot.name };
}
