import { integers } from '../../compute/arrays.ts';
import type { Positions } from '../../model/graph/settings.ts';
import type { NetworkPatch } from '../../model/patch/schema.ts';
import { ropeFrequencies } from '../../model/rope.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { measurePosition, measureTurns } from './rope-angles.ts';
import { suspectedRope, suspectsOf } from './sites.ts';

/** The furthest position that is looked for in a recorded rotation. */
const FURTHEST = 8192;

export const positionOffset: TensorCause = {
  id: 'position-offset',
  inRuntime:
    'The position that the decode loop hands to each step: reset to 0, never advanced, counted from 1, or taken ' +
    'from the cache after it grew. Left padding shifts it too.',
  fix: 'Give each token its index in the whole sequence, the prompt included, from 0.',
  async propose(site) {
    const isLearned = suspectsOf(site, 'embed').length > 0 && site.settings.learnedPositions !== null;
    if (!isLearned && !suspectedRope(site)) return [];
    const patch = (positions: Positions): NetworkPatch =>
      isLearned ? { learnedPositions: positions } : { rope: { positions } };
    const { promptTokens, tokens } = site.sequence;
    // A rotation shows its position, but a learned table's rows can only be tried one by one.
    const furthest = isLearned ? Math.min(site.reference.maxPositions, 2048) : 2 * tokens.length;
    const near = site.isCheap ? integers(-tokens.length, furthest) : [];
    const measured = await measureLastPosition(site);
    const shifts = [1, -1, 2, -promptTokens, 1 - promptTokens, promptTokens, ...near];
    const places = [
      0,
      1,
      promptTokens - 1,
      promptTokens,
      ...near.filter((place) => place >= 0 && place <= 2 * tokens.length),
    ];

    const shifted: TensorHypothesis = {
      parameter: { choices: [...shifts, ...(measured ? [measured.position - measured.token] : [])].filter(Boolean) },
      patch: (offset) => patch({ stride: 1, offset }),
      explain: (offset) => `Token i is given position i ${offset < 0 ? '-' : '+'} ${Math.abs(offset)}.`,
    };
    const stuck: TensorHypothesis = {
      parameter: { choices: [...places, ...(measured ? [measured.position] : [])] },
      patch: (offset) => patch({ stride: 0, offset }),
      explain: (offset) => `The position does not advance: each token is given position ${offset}.`,
    };
    return [shifted, stuck];
  },
};

async function measureLastPosition(site: Site): Promise<{ token: number; position: number } | null> {
  const rope = suspectedRope(site);
  const turns = rope && (await measureTurns(site, rope))?.at(-1);
  if (!rope || !turns) return null;
  return { token: turns.token, position: measurePosition(turns, ropeFrequencies(rope), 0, FURTHEST) };
}
