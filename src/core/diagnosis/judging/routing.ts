// Routing is not continuous: at a near tie, a correct runtime picks another expert. So a replay takes the runtime's
// choice wherever the router's margin allows it, and noise flips a tie only where nothing shows which way it fell.
import { joinRows, peakOf, rootMeanSquare, sameItems } from '../../compute/arrays.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf } from '../../trace/rows.ts';

/** The experts of one token, ascending. */
export type Choice = readonly number[];
/** By row. */
export type Choices = ReadonlyMap<number, Choice>;

/** What is known of how one router chose in the candidate. A change makes a new object. */
export interface Routing {
  /** The recorded stage that shows it. */
  shownBy: string;
  /** The rows that this stage holds. */
  shownRows: ReadonlySet<number>;
  /** Choices that fit it better than the router's own. Each counts only where the margin allows it. */
  preferred: Choices;
}

/** Two logits can change places where they are nearer than this many times the noise of one. */
export const MARGIN_IN_NOISES = 8;
/** With more choices than this, a token has several ties at once, and trying each alone would not settle them. */
export const MOST_CHOICES = 7;

export function choiceIn(shares: Float32Array): Choice {
  const chosen: number[] = [];
  shares.forEach((share, expert) => share !== 0 && chosen.push(expert));
  return chosen;
}

/** For each row. `rounding` stands for that of the scores, and of logits that were recorded. */
export function marginsOf(exact: Float32Array, disturbed: Float32Array, width: number, rounding: number): Float32Array {
  return Float32Array.from({ length: exact.length / width }, (_, row) => {
    const [logits, moved] = [exact, disturbed].map((values) => rowOf({ values, width }, row));
    const noise = rootMeanSquare(moved.map((value, expert) => value - logits[expert]));
    return MARGIN_IN_NOISES * Math.hypot(noise, rounding * Math.max(1, peakOf(logits))) || 0;
  });
}

/**
 * What the router would choose for one token if its logits moved within the margin: its own choice first, and then the
 * furthest from that. `hint` is a choice to try for.
 */
export async function allowedChoices(
  router: Stage<'router'>,
  logits: Float32Array,
  margin: number,
  hint?: Choice,
): Promise<Choice[]> {
  async function choose(variants: Float32Array[]): Promise<Choice[]> {
    const values = await router.run([joinRows(variants)], { tokens: [], firstToken: 0 });
    return variants.map((_, row) => choiceIn(rowOf({ values, width: router.width }, row)));
  }
  const favouring = (choice: Choice, by: number): Float32Array =>
    logits.map((logit, expert) => logit + (choice.includes(expert) ? by : -by));

  const [own] = await choose([logits]);
  const [furthest] = await choose([favouring(own, -margin / 2)]);
  // A group can also lose its place through an expert that is not chosen.
  if (sameItems(own, furthest) && router.settings.groups === 1) return [own];
  const singles = Array.from(logits, (logit, expert) =>
    logits.with(expert, logit + (own.includes(expert) ? -margin : margin)),
  );
  const others = await choose([...singles, ...(hint ? [favouring(hint, margin / 2)] : [])]);
  return [...new Map([own, furthest, ...others].map((choice) => [choice.join(), choice])).values()];
}

/** The preferred choices that the margins allow, for a router that reads `logits`. */
export async function takenChoices(
  router: Stage<'router'>,
  logits: Float32Array,
  margins: Float32Array | undefined,
  preferred: Choices | undefined,
): Promise<Choices> {
  const taken = new Map<number, Choice>();
  for (const [row, choice] of preferred ?? []) {
    const allowed = await allowedChoices(
      router,
      rowOf({ values: logits, width: router.width }, row),
      margins?.[row] ?? 0,
      choice,
    );
    if (allowed.some((other) => sameItems(other, choice))) taken.set(row, choice);
  }
  return taken;
}

/**
 * The choices of a run with simulated noise. They are those of the exact run, so that a tie blinds nothing; but a tie
 * that no recording has settled falls another way, so that it raises no alarm.
 */
export async function disturbedChoices(
  router: Stage<'router'>,
  exact: { logits: Float32Array; shares: Float32Array },
  known: { margins: Float32Array; routing: Routing | undefined },
  draw: number,
): Promise<Choices> {
  const { width } = router;
  const choices = new Map<number, Choice>();
  for (const [row, margin] of known.margins.entries()) {
    const taken = choiceIn(rowOf({ values: exact.shares, width }, row));
    const allowed = await allowedChoices(router, rowOf({ values: exact.logits, width }, row), margin);
    const isSettled = known.routing?.shownRows.has(row) && allowed.length <= MOST_CHOICES;
    const others = allowed.filter((choice) => !sameItems(choice, taken));
    // A choice of another size is that of a fault in decode steps alone.
    const isOpen = !isSettled && others.length > 0 && others[0].length === taken.length;
    choices.set(row, isOpen ? others[draw % others.length] : taken);
  }
  return choices;
}
