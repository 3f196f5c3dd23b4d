import { integers } from '../../compute/arrays.ts';
import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedExperts, weightsOfExpert } from './expert-suspects.ts';
import { exchanging, pairUp, patternOfOneExpert, suspectsOf, using } from './sites.ts';

const WHERE = "where it stacks the experts or maps the router's rows to them. Names sorted as text put 10 before 2.";

export const expertsExchanged: TensorCause = {
  id: 'experts-exchanged',
  inRuntime: `The loader, ${WHERE}`,
  inFiles: `The converter, ${WHERE}`,
  fix: "Keep each expert's matrices at the index of its row in the router.",
  async propose(site) {
    const [stage] = suspectsOf(site, 'experts');
    if (!stage) return [];
    const pairs = (await suspectedExperts(site)).flatMap(({ expert, standIns }) =>
      standIns.map((other) => [Math.min(expert, other), Math.max(expert, other)]),
    );
    const distinct = new Map(pairs.map((pair) => [pair.join(), pair]));
    const exchanges = [...distinct.values()].map(([first, second]): TensorHypothesis => {
      const exchange = (): NetworkPatch => exchanging(matricesOf(stage, first, second), patternOfOneExpert);
      return { patch: exchange, undo: exchange, explain: () => `Experts ${first} and ${second} are exchanged.` };
    });
    return [...exchanges, ...inTextOrder(stage)];
  },
};

function matricesOf(stage: Stage<'experts'>, first: number, second: number): Weight[][] {
  return pairUp(weightsOfExpert(stage, first), weightsOfExpert(stage, second));
}

function inTextOrder(stage: Stage<'experts'>): TensorHypothesis[] {
  const names = integers(0, stage.settings.count - 1).map(String);
  const order = names.sort().map(Number);
  const moved = order.flatMap((expert, place) => (expert === place ? [] : matricesOf(stage, place, expert)));
  if (moved.length === 0) return [];
  const movedBack = moved.map((pair) => pair.toReversed());
  return [
    {
      patch: () => using(moved, patternOfOneExpert),
      undo: () => using(movedBack, patternOfOneExpert),
      explain: () => `The experts are in the order of their names as text: ${order.slice(0, 4).join(', ')} and so on.`,
    },
  ];
}
