// Places the tensors that no stage's values match, which are the ones that a fault has changed.
import { allFinite } from '../../../compute/arrays.ts';
import { percent } from '../../../wording.ts';
import type { Board, Seat, DumpTensor } from './board.ts';
import { BY_VALUES, matchOf } from './by-values.ts';
import { candidatesFor, isOfNumber, type Candidates } from './candidates.ts';
import { CLOSE, compareRows, MARGIN, RELATED } from './likeness.ts';
import { carriesOn, isStream, narrow, type SeatQuestion } from './narrow.ts';
import { trySeries, tryOption } from './neighbours.ts';

/** `proven`: by the tensor's values or its follower's. `likely`: all else points one way. `unsure`: a suggestion. */
export interface SeatAnswer extends Seat {
  strength: 'proven' | 'likely' | 'unsure';
  /** What would settle it, where the stage is no better a guess than another. */
  next?: string;
}

export const SAVE_THE_LOGITS = 'Save the logits too, which show whether the final norm was applied.';

export async function answer(question: SeatQuestion): Promise<SeatAnswer | null> {
  const { board, member, series, order } = question;
  const { tensor } = member;
  const candidates = candidatesFor(board, member, series, order);
  const trials = [];
  for (const option of candidates.options) {
    const trial = candidates.kind === 'series' ? trySeries(board, series, option) : tryOption(board, tensor, option);
    trials.push({ option, ...(await trial) });
  }
  const possible = trials.filter(({ isRefuted }) => !isRefuted);

  const [best] = possible.flatMap(({ proof }) => proof ?? []).sort((a, b) => a.error - b.error);
  const proven = possible.filter(({ proof }) => proof && proof.error <= MARGIN * best.error);
  if (best) {
    const [option] = narrow(
      question,
      candidates.kind,
      proven.map((trial) => trial.option),
    );
    const reason = `${best.follower.name} follows from it, if it is that step.`;
    return { ...option, reason, isInferred: true, strength: proven.length === 1 ? 'proven' : 'likely' };
  }

  const options = possible.map(({ option }) => option);
  const match = matchOf(board, tensor);
  const twin = twinOf(board, tensor);
  const source = twin ? board.seats.get(twin)?.slot : match?.slot;
  if (source) {
    // A norm or a rotation that the runtime skips leaves its input as it was.
    const skipped = options.filter(({ slot }) => slot.inputs.includes(source.name) && /norm|rope/.test(slot.operation));
    const named = skipped.find(({ slot }) => tensor.hint.allows(slot.role) && !tensor.hint.allows(source.role));
    const reason = `Its name says so, though its values are those of ${source.name}.`;
    if (named) return { ...named, reason, isInferred: true, strength: 'likely' };
    const isFree = match && board.isFree(match.slot);
    if (isFree && candidates.kind === 'end' && /hidden_?states/i.test(tensor.name) && !board.isFollowed(match.slot)) {
      const doubt =
        "Its values are the last layer's output, but Transformers saves the final norm here, which may have been skipped.";
      return { ...match, reason: doubt, isInferred: false, strength: 'unsure', next: SAVE_THE_LOGITS };
    }
    return isFree ? { ...match, reason: BY_VALUES, isInferred: false, strength: 'likely' } : null;
  }
  if (options.length === 0) return null;
  // A name that fits a refuted stage as well is no reason to choose another.
  const isNameSpent = trials.some(
    ({ option, isRefuted }) =>
      isRefuted && tensor.hint.allows(option.slot.role) && isOfNumber(board, member, option.slot),
  );
  return byElimination(question, { ...candidates, options }, isNameSpent);
}

/** The placed tensor that this one is a copy of, in the rows that the run covers. */
function twinOf(board: Board, { rows }: DumpTensor): DumpTensor | undefined {
  return [...board.seats.keys()].find(
    ({ rows: other }) =>
      other.width === rows.width &&
      other.values.length === rows.values.length &&
      compareRows(rows.values, other.values).error < 1e-6,
  );
}

function byElimination(question: SeatQuestion, { kind, options }: Candidates, isNameSpent: boolean): SeatAnswer {
  const { board, member, series } = question;
  const { tensor } = member;
  const [option, rival] = narrow(question, kind, options);
  const { angle, meanError, firstError } = board.likeness(tensor, option);
  const isNamedSo = tensor.hint.isTelling && tensor.hint.allows(option.slot.role);
  // One row may be a mean over the tokens, which is like every row and is no step.
  const isLike = (angle < RELATED || firstError < CLOSE) && (tensor.rowCount > 1 || kind === 'series');
  const isLikeStream = kind === 'series' && isStream(option) && carriesOn(series);
  const isPlainlyWrong = !allFinite(tensor.rows.values) && !tensor.rows.values.includes(-Infinity);
  const isOnlyOfWidth = board.optionsOf(tensor).every(({ slot }) => /logits|lm_head|probabilities/.test(slot.role));
  const isAgainstName = tensor.hint.isTelling && !isNamedSo;
  const isSupported =
    kind === 'end' ||
    (isNamedSo && !isNameSpent) ||
    (!isAgainstName && (isLike || isLikeStream || isPlainlyWrong || isOnlyOfWidth));
  const distance = Number.isFinite(meanError)
    ? `Its values are ${percent(meanError)} from that step's`
    : 'Its values do not tell';
  if (rival || !isSupported) {
    const reason = `${distance}: it may be that step gone wrong, or another tensor.`;
    return { ...option, reason, isInferred: true, strength: 'unsure' };
  }
  const reason = `${distance}, but its name, its width and its neighbours leave no other.`;
  return { ...option, reason, isInferred: true, strength: 'likely' };
}
