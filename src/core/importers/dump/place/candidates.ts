// The stages that an unplaced tensor may be, and what its name, its order and its values say between them.
import { streamLayer, type Board, type TensorSeries, type Option, type DumpTensor } from './board.ts';
import type { Member } from './series.ts';
import { coversSeries, endOfStream, ruleOf, ruleOfSeries, slotBy } from './series-rules.ts';
import type { Slot } from './guided-run.ts';

/** Each costs a run of a layer or two. */
const MOST_CANDIDATES = 20;
/** Layers may be counted from one, and a layer's input is the output of the one before. */
const OFFSETS = [0, 1, 2];

export interface Candidates {
  options: Option[];
  /** `series`: each option would place the whole series. `end`: it is the last of a list of hidden states. */
  kind: 'series' | 'end' | 'single';
}

/** `order` lists the tensors as they were saved. */
export function candidatesFor(
  board: Board,
  member: Member<DumpTensor>,
  series: TensorSeries,
  order: DumpTensor[] | null,
): Candidates {
  const { tensor } = member;
  const free = board.optionsOf(tensor).filter(({ slot }) => board.isFree(slot));
  const placedRule = ruleOfSeries(board, series);
  const ends = placedRule && endOfStream(board, placedRule, series, member);
  if (ends) return { kind: 'end', options: free.filter(({ slot }) => ends.includes(slot)) };
  // Its own step is taken, by a tensor that it may repeat.
  if (placedRule && series.length > 1) return { kind: 'single', options: [] };

  const isUnplaced = series.length > 1 && !series.some((each) => board.seats.has(each.tensor));
  const ofSeries = free.filter((option) => {
    const rule = isUnplaced && option.slot.role !== 'final_norm' && ruleOf(board, member.number, option);
    if (!rule || !OFFSETS.includes(rule.offset) || !coversSeries(board, rule, series)) return false;
    const taken = series.filter((each) => !board.isFree(slotBy(board, rule, each) ?? option.slot));
    return (rule.offset < 2 || rule.role === 'layer_output') && taken.length <= series.length / 2;
  });
  if (ofSeries.length > 0) return { kind: 'series', options: ofSeries };

  const after = lastPlaced(board);
  const isNext = windowOf(board, tensor, order) ?? (({ index }: Slot) => index > after);
  const next = free.filter(({ slot }) => isNext(slot)).slice(0, MOST_CANDIDATES / 2);
  const nearest = new Set(
    board
      .ranked(tensor, free, 'angle')
      .slice(0, MOST_CANDIDATES / 4)
      .map(({ slot }) => slot),
  );
  const isLikely = (option: Option): boolean =>
    next.includes(option) || nearest.has(option.slot) || isOfNumber(board, member, option.slot);
  return { kind: 'single', options: free.filter(isLikely) };
}

/** A tensor without a number is likely outside the layers, and one with a number in that layer. */
export function isOfNumber(board: Board, { number }: Member<DumpTensor>, slot: Slot): boolean {
  if (number === null) return slot.layer === null;
  return [number, number - 1].includes(streamLayer(slot, board.layerCount) ?? NaN);
}

function lastPlaced(board: Board): number {
  const inLayers = [...board.seats.values()].filter(({ slot }) => slot.layer !== null);
  return Math.max(-1, ...inLayers.map(({ slot }) => slot.index));
}

/** Runtimes compute Q, K and V in any order, and so the gate and the up projection. */
function turnOf(board: Board, { role, layer, index }: Slot): number {
  const first = /^([qk]_|v$|fused_qkv)/.test(role) ? 'input_norm' : /gate|ffn_up/.test(role) ? 'ffn_input' : null;
  return first ? (board.slotAt(first, layer ?? 0)?.index ?? index) + 0.5 : index;
}

/** Whether a stage lies where the tensor was saved. Null unless the placed ones came in the order of computing. */
export function windowOf(
  board: Board,
  tensor: DumpTensor,
  order: DumpTensor[] | null,
): ((slot: Slot) => boolean) | null {
  if (!order?.includes(tensor)) return null;
  const turnsOf = (some: DumpTensor[]): number[] =>
    some.flatMap((each) => board.seats.get(each) ?? []).map(({ slot }) => turnOf(board, slot));
  const all = turnsOf(order);
  const descents = all.filter((turn, at) => turn < all[at - 1]).length;
  if (descents > all.length / 5) return null;
  const at = order.indexOf(tensor);
  const [after, before] = [turnsOf(order.slice(0, at)).at(-1) ?? -1, turnsOf(order.slice(at + 1)).at(0) ?? Infinity];
  return (slot) => turnOf(board, slot) >= after && turnOf(board, slot) <= before;
}
