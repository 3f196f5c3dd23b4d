// A tensor that the runtime computed with leaves its mark on what follows. So a guess at its stage can be tested.
import type { Board, TensorSeries, Option, DumpTensor } from './board.ts';
import { ruleOf, slotBy, type Rule } from './series-rules.ts';
import type { Slot } from './guided-run.ts';
import { CLOSE, MARGIN, NOISY } from './likeness.ts';

export interface Consequences {
  /** The later tensor that the guess explains best, and its error then. Null where it explains none. */
  proof: { follower: DumpTensor; error: number } | null;
  /** Whether a later tensor that is placed fits far worse with the guess than without. */
  isRefuted: boolean;
}

/** Rounding alone moves an error of this size by more than the margin. */
const NEGLIGIBLE = 1e-5;

/** Tries a series' first member as far as its second, and its last member on what follows the layers. */
export async function trySeries(board: Board, series: TensorSeries, option: Option): Promise<Consequences> {
  const rule = ruleOf(board, series[0].number, option) as Rule;
  const [second, last] = [series[1], series[series.length - 1]].map((member) => slotBy(board, rule, member));
  const trial = await tryOption(board, series[0].tensor, option, second?.index);
  if (trial.proof || trial.isRefuted || !last || !board.isFree(last)) return trial;
  const { proof } = await tryOption(board, series[series.length - 1].tensor, { ...option, slot: last });
  return { proof, isRefuted: false };
}

/** Runs the model on from the tensor, as if it were that stage's output. */
export async function tryOption(
  board: Board,
  tensor: DumpTensor,
  option: Option,
  lastIndex = Infinity,
): Promise<Consequences> {
  const changes = await board.changesIf(tensor, option, Math.min(lastIndex, horizonOf(board, option.slot)));
  const noise = usualError(board);
  const trial: Consequences = { proof: null, isRefuted: false };
  for (const other of board.tensors.filter((each) => each !== tensor)) {
    const seat = board.seats.get(other);
    const options = seat ? [seat] : board.optionsOf(other).filter(({ slot }) => board.isFree(slot));
    const changed = options.filter(({ slot }) => changes.has(slot.name));
    if (changed.length === 0) continue;
    const before = board.ranked(other, seat ? [seat] : board.optionsOf(other), 'meanError')[0].distance;
    const after = Math.min(...changed.map((each) => board.likeness(other, each, changes).meanError));
    const isExplained = after < (seat ? NOISY : CLOSE) && before > MARGIN * after + NEGLIGIBLE;
    if (isExplained && after < (trial.proof?.error ?? Infinity)) trial.proof = { follower: other, error: after };
    // Only a follower that was right can speak against a guess. One that is wrong may be so for a later fault.
    const wasRight = before <= MARGIN * noise + NEGLIGIBLE || (before < CLOSE && after > MARGIN ** 2 * before);
    if (seat && wasRight && after > 2 * before + NEGLIGIBLE && !lacksPartner(board, tensor, option.slot)) {
      trial.isRefuted = true;
    }
  }
  return trial;
}

/** The lower median of the placed tensors' errors. */
function usualError(board: Board): number {
  const errors = [...board.seats].map(([tensor, seat]) => board.likeness(tensor, seat).meanError);
  const small = errors.filter((error) => error < NOISY).sort((a, b) => a - b);
  return small[(small.length - 1) >> 1] ?? 0;
}

/** Q and K that are turned alike may attend rightly, and either alone will not. */
function lacksPartner(board: Board, tensor: DumpTensor, { role, layer }: Slot): boolean {
  const partner = role.endsWith('_post_rope') && board.slotAt(`${role[0] === 'q' ? 'k' : 'q'}_post_rope`, layer ?? 0);
  const mayBeIt = (other: DumpTensor): boolean => other !== tensor && !!partner && other.width === partner.width;
  return !!partner && board.isFree(partner) && board.open.some(mayBeIt);
}

/** The end of the next layer, or the first placed stage after this layer if that is later. */
function horizonOf(board: Board, { layer, role, index }: Slot): number {
  const own = layer ?? (role.endsWith('embeddings') ? -1 : board.layerCount);
  const [ownEnd, nextEnd] = [own, own + 1].map((each) => board.slotAt('layer_output', each)?.index);
  const placed = [...board.seats.values()].map(({ slot }) => slot.index).filter((at) => at > (ownEnd ?? index));
  return Math.max(nextEnd ?? Infinity, placed.length > 0 ? Math.min(...placed) : 0);
}
