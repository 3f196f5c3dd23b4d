import type { RouterSpec } from '../../model/graph/settings.ts';
import { readWhole } from '../../model/weight.ts';
import type { CpuOperation } from '../operation.ts';

export const router: CpuOperation<'router'> = {
  roundings: 4,
  async run({ width, settings, weights }, [logits], { choices }) {
    const vectorOf = async (kind: string): Promise<Float32Array | null> => {
      const weight = weights.find(({ name }) => name.endsWith(kind));
      return weight ? readWhole(weight) : null;
    };
    const [bias, scales] = [await vectorOf('.bias'), await vectorOf('.weight')];
    const shares = new Float32Array(logits.length);
    for (let row = 0; row < logits.length / width; row++) {
      const scores = scoresOf(logits.subarray(row * width, (row + 1) * width), settings.scoring);
      const merits = bias ? scores.map((score, expert) => score + bias[expert]) : scores;
      const chosen = choices?.get(row) ?? choose(merits, settings);
      const total = settings.normalize ? chosen.reduce((sum, expert) => sum + scores[expert], TINY) : 1;
      for (const expert of chosen) {
        shares[row * width + expert] = (settings.scale * (scales?.[expert] ?? 1) * scores[expert]) / total;
      }
    }
    return shares;
  },
};

/** Keeps scores that have all underflowed from giving 0 / 0. */
const TINY = 1e-20;

function scoresOf(logits: Float32Array, scoring: RouterSpec['scoring']): number[] {
  if (scoring === 'sigmoid') return Array.from(logits, (logit) => 1 / (1 + Math.exp(-logit)));
  const highest = Math.max(...logits);
  const odds = Array.from(logits, (logit) => Math.exp(logit - highest));
  const total = odds.reduce((sum, value) => sum + value);
  return odds.map((value) => value / total);
}

function choose(merits: number[], { topK, groups, topGroups }: RouterSpec): number[] {
  if (topGroups >= groups) return best(merits, topK);
  const size = merits.length / groups;
  const groupMerits = Array.from({ length: groups }, (_, group) => {
    const members = merits.slice(group * size, (group + 1) * size);
    return best(members, 2).reduce((sum, member) => sum + members[member], 0);
  });
  const kept = best(groupMerits, topGroups);
  return best(
    merits.map((merit, expert) => (kept.includes(Math.floor(expert / size)) ? merit : -Infinity)),
    topK,
  );
}

/** The indexes of the highest values. Of equal ones, the first wins. A NaN is highest, so that it is not lost. */
function best(values: number[], count: number): number[] {
  const indexes: number[] = [];
  for (let index = 0; index < values.length; index++) {
    let place = indexes.length;
    while (place > 0 && beats(values[index], values[indexes[place - 1]])) place--;
    if (place >= count) continue;
    indexes.splice(place, 0, index);
    indexes.length = Math.min(indexes.length, count);
  }
  return indexes;
}

function beats(value: number, other: number): boolean {
  return Number.isNaN(value) ? !Number.isNaN(other) : value > other;
}
