// What text alone can say for a patch. A patch that flattens the logits shrinks every margin, and so seems to fit any
// text. So a patch counts only by the wrong choices that it turns into the likeliest.
import { likeliest, type Measured } from '../meter.ts';
import { isWrongChoice, type Sample } from '../misfit.ts';

/** The rest may be near ties, which rounding decides. */
const LEAST_SHARE = 2 / 3;
/** A patch could by chance set right a few choices that rounding or sampling made, but not this many. */
const TELLING_CHOICES = 5;

type Run = Pick<Measured, 'passage' | 'whole'>;

/** `samples` are those of `base`. `mayBeChance`: rounding or sampling could have made the wrong choices too. */
export function setsChoicesRight(base: Run, samples: Sample[], patched: Run, mayBeChance: boolean): boolean {
  const { tokens, rows } = base.passage;
  const logitsAt = new Map(patched.passage.rows.map(({ at }, row) => [at, patched.whole[row]]));
  const wrong = rows.filter(({ at }, row) => isWrongChoice(samples[row]) && logitsAt.has(at));
  const setRight = wrong.filter(({ at, chosen }) => isClearlyFirst(chosen, logitsAt.get(at) as Float32Array));
  // Greedy text often loops, so a choice that recurs counts once.
  const distinct = new Set(setRight.map(({ at, chosen }) => `${tokens[at]} ${chosen}`));
  return setRight.length >= LEAST_SHARE * wrong.length && distinct.size >= (mayBeChance ? TELLING_CHOICES : 1);
}

function isClearlyFirst(id: number, logits: Float32Array): boolean {
  const [first, second] = likeliest(logits, 2);
  return first === id && logits[first] > logits[second];
}

/** The factor that gives a row of patched logits at least the spread of the unpatched row. */
export function unflattening(base: Float32Array, patched: Float32Array): number {
  const [before, after] = [base, patched].map((logits) => Math.max(...logits) - Math.min(...logits));
  return after < before ? before / after : 1;
}
