import { diffArrays } from 'diff';
import type { TokenComparison } from '../result.ts';

/** A run of the reference's IDs, and what the candidate has in its place. */
interface TokenDifference {
  from: number[];
  to: number[];
}

export function alignTokens(reference: number[], candidate: number[]): TokenComparison['alignment'] {
  const alignment: TokenComparison['alignment'] = [];
  const next = { reference: 0, candidate: 0 };
  for (const { from, to } of runsOf(reference, candidate)) {
    for (let offset = 0; offset < Math.max(from.length, to.length); offset++) {
      alignment.push({
        reference: offset < from.length ? next.reference++ : null,
        candidate: offset < to.length ? next.candidate++ : null,
      });
    }
  }
  return alignment;
}

export function differencesOf(reference: number[], candidate: number[]): TokenDifference[] {
  return runsOf(reference, candidate).filter(({ from, to }) => from !== to);
}

/** Equal and differing runs in turn. An equal run has the same array on both sides. */
function runsOf(reference: number[], candidate: number[]): TokenDifference[] {
  const runs: TokenDifference[] = [];
  for (const { added, removed, value } of diffArrays(reference, candidate)) {
    const last = runs.at(-1);
    if (!added && !removed) runs.push({ from: value, to: value });
    else if (last && last.from !== last.to) (added ? last.to : last.from).push(...value);
    else runs.push(added ? { from: [], to: [...value] } : { from: [...value], to: [] });
  }
  return runs;
}

/** One replacement that turns `reference` into `candidate`: all from their first difference to their last. */
export function enclosingDifference(reference: number[], candidate: number[]): TokenDifference {
  // A token of context stays on each side, so that an insertion has something to be found by.
  const shared = Math.min(reference.length, candidate.length);
  let head = 0;
  while (head < shared && reference[head] === candidate[head]) head++;
  let tail = 0;
  while (tail < shared - head && reference.at(-1 - tail) === candidate.at(-1 - tail)) tail++;
  const cut = (ids: number[]): number[] => ids.slice(Math.max(0, head - 1), ids.length - Math.max(0, tail - 1));
  return { from: cut(reference), to: cut(candidate) };
}
