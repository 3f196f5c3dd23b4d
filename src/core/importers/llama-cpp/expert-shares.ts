import type { LoggedTensor } from './parse-log.ts';

/**
 * llama.cpp has each token's chosen experts, [topK, tokens], and their shares, [1, topK, tokens]. This spreads those that
 * it printed over [experts, tokens]. The other experts have none, where all of a token's choices were printed.
 */
export function spreadShares(
  chosen: LoggedTensor,
  shares: LoggedTensor,
  expertCount: number,
): LoggedTensor | undefined {
  const [topK, tokens] = chosen.shape;
  if (shares.shape.join() !== [1, topK, tokens, 1].join()) return undefined;
  const values = new Map<number, number>();
  const printed = [...chosen.values].filter(
    ([at, expert]) => shares.values.has(at) && expert >= 0 && expert < expertCount,
  );
  for (const [token, choices] of Map.groupBy(printed, ([at]) => Math.floor(at / topK))) {
    const first = token * expertCount;
    for (let expert = 0; choices.length === topK && expert < expertCount; expert++) values.set(first + expert, 0);
    for (const [at, expert] of choices) values.set(first + expert, shares.values.get(at) as number);
  }
  return { ...shares, shape: [expertCount, tokens, 1, 1], values, spreadFrom: [chosen, shares] };
}
