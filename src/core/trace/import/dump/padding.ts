// What padding leaves open, and only the values can say: where positions began, and whether unmarked padding was masked.
import type { Model } from '../../../model/model.ts';
import { startingAt } from '../../../model/starting-at.ts';
import { tryTokenizer } from '../../../model/tokenizer/try-tokenizer.ts';
import type { Task } from '../../../task.ts';
import { listSome } from '../../../wording.ts';
import { layoutOf } from './layout.ts';
import { Board } from './place/board.ts';
import { GuidedRun } from './place/guided-run.ts';
import { CLOSE, NOISY, type Likeness } from './place/likeness.ts';
import { canRun, comparedTokens, readTensors } from './place/read-tensors.ts';
import type { Sequence } from './sequences.ts';

interface Fit {
  sequence: Sequence;
  /** By tensor, the error against the nearest step, up to 1. */
  errors: Map<string, number>;
  misfit: number;
}

/** The sequence as it was run: with one first position, and without the rows that may be those of padding. */
export async function settlePadding(given: Sequence, model: Model | undefined, task: Task): Promise<Sequence> {
  const isRunnable = model && given.tokens && canRun(model, given.tokens);
  const unpadded = isRunnable && given.unpadded && (await isPaddingToken(given.unpadded.token, model));
  const readings = [given, ...(unpadded && given.unpadded ? [given.unpadded.sequence] : [])].flatMap((sequence) =>
    sequence.firstPositions.map((position) => ({ ...sequence, firstPositions: [position] })),
  );
  if (!isRunnable || (readings.length === 1 && lastRowsInDoubt(given).length === 0)) {
    return withoutDoubtfulRows(readings[0], new Map());
  }
  const fits: Fit[] = [];
  for (const reading of readings) fits.push(await fitOf(reading, model, task));
  // RoPE sees only the distances between tokens, so most tensors are the same from any position. Then it is the first.
  const best = fits.reduce((kept, fit) => (fit.misfit < kept.misfit - CLOSE ? fit : kept));
  return withoutDoubtfulRows(best.sequence, best.errors);
}

/** A broken run repeats ordinary tokens too. */
async function isPaddingToken(token: number, model: Model): Promise<boolean> {
  const { tokenizer } = await tryTokenizer(model);
  return token === 0 || model.spec.eosTokenIds.includes(token) || (tokenizer?.specialIds.has(token) ?? false);
}

async function fitOf(sequence: Sequence, model: Model, task: Task): Promise<Fit> {
  const { arrays, firstPositions } = sequence;
  const tokens = sequence.tokens ?? [];
  const compared = [...new Set([...comparedTokens(arrays, tokens.length), tokens.length - 1])];
  const run = new GuidedRun(startingAt(model, firstPositions[0]), tokens, compared, task);
  const board = new Board(run, await readTensors(arrays, run, tokens.length, model), model.spec.layers.length);
  await board.refresh();
  const nearest = (measure: keyof Likeness): [string, number][] =>
    board.tensors.map((tensor) => {
      const options = board.optionsOf(tensor).filter(({ slot }) => slot.step);
      return [tensor.name, Math.min(1, board.ranked(tensor, options, measure).at(0)?.distance ?? 1)];
    });
  const errors = nearest('meanError');
  const misfit = [...errors, ...nearest('firstError')].reduce((sum, [, error]) => sum + error, 0);
  return { sequence, errors: new Map(errors), misfit };
}

/** Before padding, a tensor's one row is the last token's only if the runtime took care to pick that one. */
function lastRowsInDoubt({ arrays, tokens, endsEarly }: Sequence): string[] {
  if (!endsEarly || !tokens || tokens.length === 1) return [];
  return arrays.filter((array) => layoutOf(array, tokens.length)?.rowCount === 1).map(({ name }) => name);
}

function withoutDoubtfulRows(sequence: Sequence, errors: Map<string, number>): Sequence {
  const doubtful = lastRowsInDoubt(sequence).filter(
    (name) => !sequence.inputs.descriptions.has(name) && (errors.get(name) ?? 1) > NOISY,
  );
  if (doubtful.length === 0) return sequence;
  const gap = {
    what: `The one row of ${listSome(doubtful)} may be that of the padding after the last token.`,
    next: 'Save a row for every token, or pad on the left.',
  };
  return { ...sequence, withheld: doubtful, gaps: [...sequence.gaps, gap] };
}
