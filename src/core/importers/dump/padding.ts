// What padding leaves open, and only the values can say: where positions began, and whether unmarked padding was masked.
import type { Model } from '../../model/model.ts';
import { startingAt } from '../../model/starting-at.ts';
import { tryTokenizer } from '../../model/tokenizer/try-tokenizer.ts';
import type { Task } from '../../task.ts';
import { settleRows } from './partial-rows.ts';
import { Board } from './place/board.ts';
import { GuidedRun } from './place/guided-run.ts';
import { CLOSE, type Likeness } from './place/likeness.ts';
import { canRun, comparedTokens, readTensors } from './place/read-tensors.ts';
import type { ProposalOptions } from './propose.ts';
import type { DumpSequence } from './sequences.ts';

interface Fit {
  sequence: DumpSequence;
  /** Each tensor's errors against the nearest step, in the mean and in the first row, each up to 1. */
  misfit: number;
}

/** The sequence as it was run: with one first position, and without the rows that may be those of padding. */
export async function settlePadding(given: DumpSequence, options: ProposalOptions, task: Task): Promise<DumpSequence> {
  const { model } = options;
  const isRunnable = model && given.tokens && canRun(model, given.tokens);
  const isPadded = isRunnable && given.unpadded && (await isPaddingToken(given.unpadded.token, model));
  const unpadded = isPadded && given.unpadded ? [given.unpadded.sequence] : [];
  // Behind the tokens, a masked pad's row is too like an unmasked one's for the values to tell them apart.
  const endsInPadding = unpadded.some(({ partial }) => partial?.arrays.length && partial.span.first === 0);
  const readings = [...(endsInPadding ? [] : [given]), ...unpadded].flatMap((sequence) =>
    sequence.firstPositions.map((position) => ({ ...sequence, firstPositions: [position] })),
  );
  if (!isRunnable || readings.length === 1) return settleRows(readings[0], options, task);
  const fits: Fit[] = [];
  for (const reading of readings) fits.push(await fitOf(await settleRows(reading, options, task), model, task));
  // RoPE sees only the distances between tokens, so most tensors are the same from any position. Then it is the first.
  return fits.reduce((kept, fit) => (fit.misfit < kept.misfit - CLOSE ? fit : kept)).sequence;
}

/** A broken run repeats ordinary tokens too. */
async function isPaddingToken(token: number, model: Model): Promise<boolean> {
  const { tokenizer } = await tryTokenizer(model);
  return token === 0 || model.spec.eosTokenIds.includes(token) || (tokenizer?.specialIds.has(token) ?? false);
}

async function fitOf(sequence: DumpSequence, model: Model, task: Task): Promise<Fit> {
  const { withheld = [], firstPositions } = sequence;
  const arrays = sequence.arrays.filter(({ name }) => !withheld.includes(name));
  const tokens = sequence.tokens ?? [];
  const compared = [...new Set([...comparedTokens(arrays, tokens.length), tokens.length - 1])];
  const run = new GuidedRun(startingAt(model, firstPositions[0]), tokens, compared, task);
  const board = new Board(run, await readTensors(arrays, run, tokens.length, model), model.spec.layerCount);
  await board.refresh();
  const nearest = (measure: keyof Likeness): number[] =>
    board.tensors.map((tensor) => {
      const options = board.optionsOf(tensor).filter(({ slot }) => slot.step);
      return Math.min(1, board.ranked(tensor, options, measure).at(0)?.distance ?? 1);
    });
  const errors = [...nearest('meanError'), ...nearest('firstError'), ...withheld.map(() => 2)];
  return { sequence, misfit: errors.reduce((sum, error) => sum + error, 0) };
}
