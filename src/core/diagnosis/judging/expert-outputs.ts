// What single experts give for single tokens, which the stage that mixes them does not show.
import { joinRows } from '../../compute/arrays.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowOf } from '../../trace/rows.ts';
import type { Replay, StageValues } from './replay.ts';
import { choiceIn } from './routing.ts';

/** An `experts` stage, with what it reads and gives. */
export type Mixture = StageValues & { stage: Stage<'experts'> };

export interface ExpertUse {
  token: number;
  expert: number;
  share: number;
}

/** Null unless the span of a stage holds one mixture of experts and no more. */
export async function onlyMixture(replay: Replay, of: Parameters<Replay['spanValues']>[0]): Promise<Mixture | null> {
  const isMixture = ({ operation }: Stage): boolean => operation === 'experts';
  if (replay.span(of.model, of.name).filter(isMixture).length !== 1) return null;
  const [mixture] = await replay.spanValues(of, (values) => values as Mixture, isMixture);
  return mixture;
}

export function usesBy({ stage, inputs: [, values] }: Mixture, token: number): ExpertUse[] {
  const shares = rowOf({ values, width: stage.settings.count }, token);
  return choiceIn(shares).map((expert) => ({ token, expert, share: shares[expert] }));
}

/** For each use, the expert's output times its share. */
export async function outputsOf({ stage, inputs: [input] }: Mixture, uses: ExpertUse[]): Promise<Float32Array[]> {
  if (uses.length === 0) return [];
  const { width, settings } = stage;
  const shares = new Float32Array(uses.length * settings.count);
  uses.forEach(({ expert, share }, row) => (shares[row * settings.count + expert] = share));
  const rows = joinRows(uses.map(({ token }) => rowOf({ values: input, width }, token)));
  const values = await stage.run([rows, shares], { tokens: [], firstToken: 0 });
  return uses.map((_, row) => rowOf({ values, width }, row));
}
