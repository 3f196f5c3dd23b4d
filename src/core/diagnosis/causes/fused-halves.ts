import type { NetworkPatch, WeightTransform } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { weightsLabel, tensorOf } from './names.ts';
import { exchanging, pairUp, patternOf, suspectedMatrices, withBias } from './sites.ts';

/** The modules that are computed in one product, in their usual order. `turn` is what each gives before the other. */
const FUSIONS = [
  { modules: ['gate_proj', 'up_proj'], words: 'the gate and the up projection', turn: 'row' },
  { modules: ['q_proj', 'output_gate_proj'], words: 'the queries and their gates', turn: 'head' },
];

type Fusion = (typeof FUSIONS)[number];

export const fusedHalves: TensorCause = {
  id: 'fused-halves',
  inRuntime:
    "Where a fused product's output is split. Phi-3 and most stacks of experts hold all of the gate first, gpt-oss " +
    'alternates gate and up, and Qwen3.5 follows each query head with its gate.',
  inFiles: 'The converter, where it splits or joins a fused tensor.',
  fix: 'Split the fused tensor, and its bias, in the order that the source has.',
  propose(site) {
    const suspected = suspectedMatrices(site);
    return FUSIONS.flatMap((fusion) => {
      const pairs = suspected.flatMap((matrix) => pairOf(site, matrix, fusion));
      const distinct = new Map(pairs.map((pair) => [pair[0].name, pair]));
      return [...distinct.values()].flatMap((pair) => forms(site, pair, fusion));
    });
  },
};

function moduleOf({ name }: Weight): string {
  return name.split('.').at(-2) as string;
}

/** Whether the checkpoint holds the two as the halves of one tensor. */
export function areFusedHalves(first: Weight, second: Weight): boolean {
  const isPair = FUSIONS.some(({ modules }) => [first, second].every((weight) => modules.includes(moduleOf(weight))));
  return isPair && first.stored.name === second.stored.name;
}

/** The two matrices of which this is one; none where it is no part of this fusion. */
function pairOf({ reference }: Site, matrix: Weight, { modules }: Fusion): Weight[][] {
  if (!modules.includes(moduleOf(matrix))) return [];
  const names = modules.map((module) => matrix.name.replace(/[^.]+\.weight$/, `${module}.weight`));
  const pair = names.flatMap((name) => reference.weights.get(name) ?? []);
  return pair.length === 2 ? [pair] : [];
}

function forms(site: Site, [first, second]: Weight[], { words, turn }: Fusion): TensorHypothesis[] {
  const isFused = areFusedHalves(first, second);
  const label = isFused ? tensorOf(first) : weightsLabel([first, second]);
  const [half, run] = [first.rows, turn === 'head' ? (site.layer?.attention?.headDim ?? 1) : 1];
  const whole = pairUp(withBias(site, first), withBias(site, second));
  const parts = [{ pairs: whole, where: `In ${label}` }];
  if (whole.length > 1) {
    parts.push(
      { pairs: whole.slice(0, 1), where: `In ${label}, though not in the bias` },
      { pairs: whole.slice(1), where: `In the bias of ${label}` },
    );
  }
  return parts.flatMap(({ pairs, where }) => {
    const split = (stored: number, as: number, mistake: string): TensorHypothesis => ({
      patch: () => splitting(pairs, stored, as),
      undo: () => splitting(pairs, as, stored),
      explain: () => `${where}, ${words} ${mistake}.`,
    });
    const swap = (): NetworkPatch => exchanging(pairs);
    const swapped = { patch: swap, undo: swap, explain: () => `${where}, ${words} are swapped.` };
    return [
      ...(isFused ? [swapped] : []),
      split(run, half, `are interleaved ${turn} by ${turn}, and are read as two halves`),
      split(half, run, `are two halves, and are read as interleaved ${turn} by ${turn}`),
    ];
  });
}

function splitting(pairs: Weight[][], stored: number, as: number): NetworkPatch {
  const weights: Record<string, WeightTransform> = {};
  for (const [first, second] of pairs.map((pair) => pair.map(patternOf))) {
    weights[first] = { resplit: { with: second, half: 'first', stored, as } };
    weights[second] = { resplit: { with: first, half: 'second', stored, as } };
  }
  return { weights };
}
