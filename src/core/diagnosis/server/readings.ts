// Many servers only count a prompt's tokens. Which tokens they were is then read off the answer.
import type { Tokenizer } from '../../model/model.ts';
import { lossOf, type Meter } from './meter.ts';
import type { Passage } from './passage.ts';

/** A way in which a server's IDs for a prompt may differ from the reference's. */
export type Reading = (ids: number[]) => number[];

export function otherReadings({ bosId, eosId }: Tokenizer): Reading[] {
  // llama.cpp takes the end-of-text token for the BOS of a model that has none.
  const markers = [...new Set([bosId, eosId])].filter((id) => id !== null);
  return [
    (ids) => (ids[0] === bosId ? ids.slice(1) : ids),
    ...markers.map((marker) => (ids: number[]) => [marker, ...ids]),
    ...(eosId === null ? [] : [(ids: number[]) => [...ids, eosId]]),
  ];
}

export interface Chosen {
  index: number;
  /** The share of the plain reading's squared error that it leaves. */
  left: number;
}

/** A reading that leaves less than this is shown by the answer, and not only allowed by the count. */
export const SHOWN_BY_ANSWER = 0.6;

/** The one of `others` that the reference predicts best. Null where none can be measured. */
export async function bestReading(meter: Meter, plain: Passage, others: Passage[]): Promise<Chosen | null> {
  const losses: number[] = [];
  for (const passage of [plain, ...others]) losses.push(lossOf(await meter.measure([passage])));
  const [ofPlain, ...rest] = losses;
  const least = Math.min(...rest.filter(Number.isFinite));
  return Number.isFinite(least) ? { index: rest.indexOf(least), left: (least + 1e-12) / (ofPlain + 1e-12) } : null;
}
