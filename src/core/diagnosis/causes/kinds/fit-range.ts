// Finds which run of terms or columns a mistake acts on. Their effects add up, and are nearly at right angles, so the
// right run is the one whose effect points along the error.
import { integers } from '../../../compute/arrays.ts';
import type { IndexRange, StageEdits } from '../../../model/patch/stage-schema.ts';
import type { Effect, Gauge } from '../../search/gauge.ts';

export interface Axis {
  length: number;
  /** A range may recur in each run of this length, as well as in each small tile. */
  headDim?: number | null;
  /** Whether terms may also be counted twice. */
  mayDouble?: boolean;
  /** Ranges to start from, beside those that a coarse scan finds. */
  likely?: Stretch[];
  /** `factor` is 0, or 2 for terms that are counted twice. */
  edit(range: IndexRange, factor: number): StageEdits;
}

interface FittedRange {
  range: IndexRange;
  factor: number;
}

type Stretch = [first: number, end: number];

interface Scored {
  run: Stretch;
  effect: Effect;
}

const MOST_BLOCKS = 8;
const PERIODS = [2, 4, 8, 16, 32, 64];
/** Edges at multiples of these are preferred, where they fit as well. */
const ALIGNMENTS = [32, 8];
/** From this cosine on, a range is nearly right, and is refined to the end. */
const NEAR = 0.8;
/** Below it, a range is given up after this many halvings of the step that gain less than this factor. */
const IDLE = { levels: 2, gain: 1.07 };
/** What a range may leave to be worth proving: of the squared error, and of what a factor leaves. Or to be left as it is. */
const LEFT = { promising: 0.3, ofScale: 0.5, exact: 1e-4 };

/** The ranges that may be the mistake, the roundest first. Never the whole axis. */
export async function fitRange(gauge: Gauge, axis: Axis): Promise<FittedRange[]> {
  const plain = await fitWithin(gauge, axis);
  // A range that recurs has its share in every block, and so lies a little along their sum.
  const mayRecur = plain.wholeCosine > 2 * gauge.chanceCosine && plain.wholeCosine < 0.99;
  if (plain.left < LEFT.promising / 4 || !mayRecur) return plain.found;
  const found = [...plain.found];
  for (const every of new Set([...PERIODS, ...(axis.headDim ? [axis.headDim] : [])])) {
    if (every >= axis.length) continue;
    const recurring = await fitWithin(gauge, axis, every);
    found.push(...recurring.found);
    if (recurring.left < LEFT.exact) break;
  }
  return found;
}

async function fitWithin(
  gauge: Gauge,
  axis: Axis,
  every?: number,
): Promise<{ found: FittedRange[]; left: number; wholeCosine: number }> {
  const length = every ?? axis.length;
  const rangeOf = ([first, end]: Stretch): IndexRange => ({ first, end, ...(every && { every }) });
  const block = 2 ** Math.max(0, Math.ceil(Math.log2(length / MOST_BLOCKS)));
  const blocks = integers(0, length - 1, block).map((first): Stretch => [first, Math.min(first + block, length)]);
  const changes: (Float32Array | null)[] = [];
  for (const run of blocks) changes.push(await gauge.changeBy({ stages: axis.edit(rangeOf(run), 0) }));
  const sums = sumsOfRuns(gauge, blocks, changes);
  const wholeCosine = Math.abs(sums.find(({ run }) => run[1] - run[0] === length)?.effect.cosine ?? 0);
  const strength = ({ effect: { cosine } }: Scored): number => (axis.mayDouble ? Math.abs(cosine) : cosine);
  const [coarse] = sums.sort((a, b) => strength(b) - strength(a));
  if (!coarse || strength(coarse) < gauge.chanceCosine) return { found: [], left: 1, wholeCosine };

  const factor = coarse.effect.cosine > 0 ? 0 : 2;
  const known = new Map<string, Scored>();
  async function measure(run: Stretch): Promise<Scored> {
    const scored = known.get(`${run}`) ?? {
      run,
      effect: await gauge.effectOf({ stages: axis.edit(rangeOf(run), factor) }),
    };
    known.set(`${run}`, scored);
    return scored;
  }
  let best = await measure(coarse.run);
  for (const run of every ? [] : (axis.likely ?? [])) {
    const other = await measure(run);
    if (other.effect.cosine > best.effect.cosine) best = other;
  }
  best = await climb(best, { block, length, measure, score: ({ cosine }) => cosine });
  // Where all terms move the values the same way, as in a norm, only the size tells their number.
  if (best.effect.cosine > NEAR) best = await climb(best, { block, length, measure, score: ({ left }) => -left });
  const { run, effect } = best;
  const aligned = ALIGNMENTS.map(
    (step) => run.map((edge) => (edge < length ? step * Math.round(edge / step) : edge)) as Stretch,
  );
  const runs = [...aligned, run].filter(([first, end]) => first < end && end <= length && end - first < length);
  // Under noise, some range of any axis passes for a factor on all of it.
  const isPromising = effect.left < Math.min(LEFT.promising, LEFT.ofScale * (1 - wholeCosine ** 2));
  const distinct = isPromising ? [...new Map(runs.map((one) => [`${one}`, one])).values()] : [];
  const found = distinct.map((one) => ({ range: rangeOf(one), factor }));
  return { found, left: found.length > 0 ? effect.left : 1, wholeCosine };
}

/** The effect of each run of neighbouring blocks, taken as the sum of theirs. */
function sumsOfRuns(gauge: Gauge, blocks: Stretch[], changes: (Float32Array | null)[]): Scored[] {
  const sums: Scored[] = [];
  for (const [start, [first]] of blocks.entries()) {
    const sum = new Float32Array(changes[start]?.length ?? 0);
    for (let index = start; index < blocks.length; index++) {
      const change = changes[index];
      if (!change) break;
      for (let at = 0; at < sum.length; at++) sum[at] += change[at];
      sums.push({ run: [first, blocks[index][1]], effect: gauge.compare(sum) });
    }
  }
  return sums;
}

interface Climb {
  block: number;
  length: number;
  measure(run: Stretch): Promise<Scored>;
  score(effect: Effect): number;
}

/** Moves either edge while that helps, by ever smaller steps. */
async function climb(start: Scored, { block, length, measure, score }: Climb): Promise<Scored> {
  let best = start;
  let idleLevels = 0;
  for (let step = Math.max(1, block / 2); step >= 1 && idleLevels < IDLE.levels; step /= 2) {
    const before = best;
    for (let current = null; current !== best && best.effect.left > LEFT.exact;) {
      current = best;
      const [first, end] = current.run;
      const aligned = step * Math.ceil(end / step);
      const neighbours: Stretch[] = [
        [first + step, end],
        [first - step, end],
        [first, aligned - step],
        [first, Math.min(end + step, length)],
      ];
      for (const run of neighbours.filter(([from, to]) => from >= 0 && from < to)) {
        const other = await measure(run);
        if (score(other.effect) > score(best.effect)) best = other;
      }
    }
    const gains = best.effect.cosine > Math.min(NEAR, IDLE.gain * before.effect.cosine);
    idleLevels = gains ? 0 : idleLevels + 1;
  }
  return best;
}
