// Places the tensors that are right, or that follow rightly from those already placed.
import type { Board, TensorSeries, Option, DumpTensor } from './board.ts';
import { extendSeries, ruleOfSeries, slotBy } from './series-rules.ts';
import { CLOSE, MARGIN } from './likeness.ts';
import { isHiddenStates } from './name-hints.ts';

export const BY_VALUES = "Its values are that step's.";

/** The one stage whose output the tensor is, taken or not. */
export function matchOf(board: Board, tensor: DumpTensor): Option | null {
  // Values may correct the layer of a name, for a runtime that counts from one. Q in the other order may be the very
  // fault, so under a name that has one meaning only the user can say that it is a convention.
  const options = board
    .optionsOf(tensor)
    .filter(({ slot, isAdjacent }) => !tensor.named || (slot.role === tensor.named.role && !isAdjacent));
  const [best, rival] = board.ranked(tensor, options, 'error');
  return best && best.distance < CLOSE && !(rival?.distance <= MARGIN * best.distance) ? best : null;
}

/**
 * Seats tensors by their values, and their series after them, for as long as that places more. A match against a
 * tensor's name, or with an inner value, may be a step that the runtime skipped, and waits for what its neighbours say.
 */
export async function placeByValues(board: Board, allSeries: TensorSeries[]): Promise<void> {
  const seriesOf = new Map(allSeries.flatMap((series) => series.map(({ tensor }) => [tensor, series] as const)));
  const claim = (tensor: DumpTensor): number[] => [
    tensor.rowCount,
    Number(!!tensor.named),
    seriesOf.get(tensor)?.length ?? 0,
  ];
  const byClaim = (a: DumpTensor, b: DumpTensor): number =>
    claim(b)
      .map((strength, index) => strength - claim(a)[index])
      .find(Boolean) ?? 0;

  for (let seated = -1; seated < board.seats.size;) {
    seated = board.seats.size;
    await board.refresh();
    // Where a skipped step leaves two tensors alike, the stage goes to the one whose series is that step.
    for (const mustFollowSeries of [true, false]) {
      for (const tensor of board.open.sort(byClaim)) {
        const match = matchOf(board, tensor);
        if (!match?.slot.step || !board.isFree(match.slot) || mayBeSkipped(board, tensor, match)) continue;
        if (mustFollowSeries && leavesSeries(board, tensor, seriesOf.get(tensor) ?? [], match)) continue;
        board.seat(tensor, { ...match, reason: BY_VALUES, isInferred: false });
      }
    }
    for (const series of allSeries) extendSeries(board, series);
    for (const tensor of board.open.sort(byClaim)) {
      const slot = tensor.named;
      if (!slot || !board.isFree(slot) || isCountedFromOne(board, tensor)) continue;
      board.seat(tensor, { slot, isAdjacent: false, reason: 'Its name says so.', isInferred: false });
    }
  }
}

function leavesSeries(board: Board, tensor: DumpTensor, series: TensorSeries, { slot }: Option): boolean {
  const rule = ruleOfSeries(board, series);
  const member = series.find((each) => each.tensor === tensor);
  return !!rule && !!member && slotBy(board, rule, member) !== slot;
}

function mayBeSkipped(board: Board, { name, named, hint }: DumpTensor, { slot }: Option): boolean {
  const isLastOutput = slot.role === 'layer_output' && slot.layer === board.layerCount - 1;
  const isLastState = isHiddenStates(name) && new RegExp(`\\D0*${board.layerCount}\\D*$`).test(name);
  return !named && (!hint.allows(slot.role) || (isLastOutput && isLastState) || slot.role.endsWith('_proj'));
}

/** Whether a tensor's values are those of the step that it names, in another layer, which a twin of it holds. */
function isCountedFromOne(board: Board, tensor: DumpTensor): boolean {
  const match = matchOf(board, tensor);
  return match !== null && match.slot !== tensor.named;
}
