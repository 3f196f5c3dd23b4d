// Reads off a recording which rows or columns hold the right values of others.
import type { Move } from '../../../model/patch/stage-schema.ts';
import type { DenseRecording } from '../../../trace/trace.ts';
import type { StageVerdict } from '../../judging/judge.ts';

/** Two lines are the same within this many times the noise, or this share of their size. */
const SAME = { noises: 3, share: 0.01 };
const MOST_MOVES = 32;

/** Null where some wrong line holds no other's values. */
export function matchLines(
  recording: DenseRecording,
  { expected, yardstick }: StageVerdict,
  axis: 'tokens' | 'columns',
): Move[] | null {
  const { width, rows, values } = recording;
  if (values.length !== expected.values.length || rows.some((token, index) => token !== index)) return null;
  const [count, length, lineStride, stride] =
    axis === 'tokens' ? [rows.length, width, width, 1] : [width, rows.length, 1, width];
  const noises = rows.map((token) => yardstick.byToken.get(token) as number);

  function holds(line: number, source: number): boolean {
    if (line < 0 || line >= count || source < 0 || source >= count) return false;
    let errors = 0;
    let sizes = 0;
    for (let at = 0; at < length; at++) {
      const noise = noises[axis === 'tokens' ? source : at] || 1;
      const wanted = expected.values[source * lineStride + at * stride];
      errors += ((values[line * lineStride + at * stride] - wanted) / noise) ** 2;
      sizes += (wanted / noise) ** 2;
    }
    return errors <= SAME.noises ** 2 * length + SAME.share ** 2 * sizes;
  }

  const moves: Required<Omit<Move, 'every'>>[] = [];
  for (let line = 0; line < count; line++) {
    if (holds(line, line)) continue;
    const move = longestMove(line, count, holds);
    if (!move || moves.length === MOST_MOVES) return null;
    // A token that is the same as its source by chance hides where the move begins.
    const floor = moves.at(-1)?.end ?? 0;
    while (move.step === 1 && move.first > floor && holds(move.first - 1, move.from - 1)) {
      [move.first, move.from] = [move.first - 1, move.from - 1];
    }
    moves.push(move);
    line = move.end - 1;
  }
  return moves.length > 0 ? moves : null;
}

function longestMove(
  first: number,
  count: number,
  holds: (line: number, source: number) => boolean,
): Required<Omit<Move, 'every'>> | null {
  let longest: Required<Omit<Move, 'every'>> | null = null;
  for (let from = 0; from < count; from++) {
    if (!holds(first, from)) continue;
    for (const step of [1, 0, -1]) {
      let end = first + 1;
      while (holds(end, from + (end - first) * step)) end++;
      if (end > (longest?.end ?? 0)) longest = { first, end, from, step };
    }
  }
  return longest;
}
