// Finds which way each near tie fell in the candidate, by what it recorded after the router.
import { sameItems } from '../../compute/arrays.ts';
import { stagesOf } from '../../model/spec.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { sharedRows } from './distance.ts';
import type { Purpose, Replay } from './replay.ts';
import { allowedChoices, choiceIn, MOST_CHOICES, type Choice, type Routing } from './routing.ts';

/** Each router takes a few replays of all that follows it. Behind more, ties are left to the tolerance. */
const MOST_ROUTERS = 6;
/** A row whose tie fell the other way stands this far out from the rows that fit best. */
const STANDING_OUT = 2;
const STILL_STANDING_OUT = 6;
/** The right choice leaves at most this share of a row's error, unless another tie of that row fell otherwise too. */
const PLAIN_GAIN = 0.5;
const FEWEST_ROWS_TO_COMPARE = 8;

export interface RoutingQuestion {
  replay: Replay;
  model: Reference;
  name: string;
  recording: Recording;
  purpose: Purpose;
}

/**
 * With `isMeasured`, the margins are measured for this very model; otherwise those last measured serve. False where
 * there was no router to settle.
 */
export async function settleRouting(question: RoutingQuestion, isMeasured: boolean): Promise<boolean> {
  const { replay, model, name, recording, purpose } = question;
  if (recording.kind !== 'dense') return false;
  const isOpen = (router: Stage): boolean => (replay.routing.get(router.name)?.shownBy ?? name) === name;
  const routers = stagesOf(replay.span(model, name), 'router').filter(isOpen);
  if (routers.length === 0 || routers.length > MOST_ROUTERS) return false;
  for (const router of routers.filter((each) => !replay.routing.has(each.name))) {
    replay.routing.set(router.name, { shownBy: name, shownRows: new Set(recording.rows), preferred: new Map() });
  }
  // A wrong choice can lessen an error by chance, and so hide the tie of a later router. Plain gains are taken first.
  const isChain = routers.length > 1;
  const passes = isChain ? [PLAIN_GAIN, ...(isMeasured ? [1] : [])] : [1];
  for (const leftShare of passes) {
    for (const router of routers) {
      if (isMeasured) await replay.disturbed(model, router.name, purpose, 0);
      if (router.name === name) preferRecorded(replay, name, recording);
      else await tryEachChoice({ ...question, recording }, router, leftShare);
    }
  }
  if (isChain && isMeasured) await reopenDoubtfulRows(question, routers);
  return true;
}

/** Not every combination of several routers' ties is tried, so those of a row that still stands out stay open. */
async function reopenDoubtfulRows(question: RoutingQuestion, routers: Stage[]): Promise<void> {
  const { replay, name, recording } = question;
  const doubtful = standingOut(await rowErrors(question), STILL_STANDING_OUT);
  const shown = recording.rows.filter((row) => !doubtful.includes(row));
  for (const router of routers.filter((each) => each.name !== name)) {
    const routing = replay.routing.get(router.name) as Routing;
    if (!sameItems([...routing.shownRows], shown)) {
      replay.routing.set(router.name, { ...routing, shownRows: new Set(shown) });
    }
  }
}

function prefer(replay: Replay, router: string, choices: [row: number, choice: Choice][]): void {
  const routing = replay.routing.get(router) as Routing;
  const isNew = ([row, choice]: [number, Choice]): boolean => !sameItems(routing.preferred.get(row) ?? [], choice);
  if (choices.some(isNew)) {
    replay.routing.set(router, { ...routing, preferred: new Map([...routing.preferred, ...choices]) });
  }
}

function preferRecorded(replay: Replay, router: string, recording: DenseRecording): void {
  prefer(
    replay,
    router,
    recording.rows.map((row, index) => [row, choiceIn(rowOf(recording, index))]),
  );
}

/**
 * A token's own row shows its choice, so all the tied tokens can be tried at once. Another choice is taken where
 * it leaves less than `leftShare` of the row's error.
 */
async function tryEachChoice(
  question: RoutingQuestion & { recording: DenseRecording },
  router: Stage<'router'>,
  leftShare: number,
): Promise<void> {
  const { replay, model, purpose } = question;
  const errors = await rowErrors(question);
  const [[logits, shares]] = await replay.spanValues(
    { model, name: router.name, purpose },
    ({ inputs, output }) => [inputs[0], output],
    ({ name }) => name === router.name,
  );
  const { width } = router;
  const ties: { row: number; best: Choice; error: number; others: Choice[] }[] = [];
  for (const row of standingOut(errors, STANDING_OUT)) {
    const stage = model.stage(
      router.name,
      row < replay.sequence.promptTokens ? 'prefill' : 'decode',
    ) as Stage<'router'>;
    const margin = replay.margins.get(router.name)?.[row] ?? 0;
    const allowed = await allowedChoices(stage, rowOf({ values: logits, width }, row), margin);
    const best = choiceIn(rowOf({ values: shares, width }, row));
    const others = allowed.filter((choice) => !sameItems(choice, best)).slice(0, MOST_CHOICES - 1);
    if (others.length > 0) ties.push({ row, best, error: leftShare * (errors.get(row) as number), others });
  }

  for (let turn = 0; ties.some(({ others }) => turn < others.length); turn++) {
    prefer(
      replay,
      router.name,
      ties.map(({ row, best, others }) => [row, others[turn] ?? best]),
    );
    const tried = await rowErrors(question);
    for (const tie of ties.filter(({ row, others, error }) => others[turn] && (tried.get(row) as number) < error)) {
      Object.assign(tie, { best: tie.others[turn], error: tried.get(tie.row) });
    }
  }
  prefer(
    replay,
    router.name,
    ties.map(({ row, best }) => [row, best]),
  );
}

/** Relative, by token. */
async function rowErrors({ replay, model, name, recording, purpose }: RoutingQuestion): Promise<Map<number, number>> {
  const rows = sharedRows(recording, await replay.expected(model, name, purpose));
  return new Map(
    rows.map(({ token, actual, wanted }) => {
      let errors = 0;
      let sizes = 0;
      for (let dim = 0; dim < wanted.length; dim++) {
        errors += (actual[dim] - wanted[dim]) ** 2;
        sizes += actual[dim] ** 2;
      }
      return [token, Math.sqrt(errors / sizes) || 0];
    }),
  );
}

function standingOut(errors: Map<number, number>, times: number): number[] {
  const sorted = [...errors.values()].sort((a, b) => a - b);
  // Half the tokens of a model with many experts may have ties, so the typical error is taken well below the middle.
  const typical = sorted.length < FEWEST_ROWS_TO_COMPARE ? 0 : sorted[sorted.length >> 3];
  return [...errors].flatMap(([row, error]) => (error > times * typical ? [row] : []));
}
