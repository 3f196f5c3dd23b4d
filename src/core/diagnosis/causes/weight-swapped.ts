import { integers } from '../../compute/arrays.ts';
import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import type { Hypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { labelOf, patternOf, singlesAndGroups } from './sites.ts';

export const weightSwapped: TensorCause = {
  id: 'weight-swapped',
  inRuntime:
    "The loader's name map, or the order in which it splits a fused tensor. Layers get mixed up where names are " +
    'sorted as text, so that 10 comes before 2.',
  inFiles:
    "The converter's name map, or the order in which it splits a fused tensor. Layers get mixed up where names " +
    'are sorted as text, so that 10 comes before 2.',
  fix: 'Load each weight under its own name.',
  propose(site) {
    const stages = site.suspects.filter(
      (stage) => stage.layer !== null && stage.weights.length > 0 && stage.operation !== 'experts',
    );
    const fromSiblings = stages.flatMap((stage) => siblingForms(site, stage));
    const groups = singlesAndGroups(stages, [(stage) => stage.operation === 'linear']);
    return [...fromSiblings, ...groups.map((group) => fromAnotherLayer(site, group))];
  },
};

function using(pairs: [weight: Weight, other: string][]): NetworkPatch {
  return { weights: Object.fromEntries(pairs.map(([weight, use]) => [patternOf(weight), { use }])) };
}

function siblingForms(site: Site, stage: Stage): Hypothesis[] {
  const [own, bias] = stage.weights;
  const { weights } = site.reference;
  const siblings = [...weights.values()].filter(
    ({ name, rows, columns }) =>
      name.startsWith(`layers.${stage.layer}.`) &&
      name.endsWith('.weight') &&
      name !== own.name &&
      !name.includes('.experts.') &&
      rows === own.rows &&
      columns === own.columns,
  );
  return siblings.flatMap((other) => {
    const otherBias = weights.get(other.name.replace(/weight$/, 'bias'));
    const alone: [Weight, Weight][] = [[own, other]];
    const forms = bias && otherBias ? [alone, [...alone, [bias, otherBias]] as typeof alone] : [alone];
    const isMutual = own.name < other.name && site.suspects.some(({ weights }) => weights[0]?.name === other.name);
    return forms.flatMap((pairs) => {
      const oneWay: Hypothesis = {
        patch: () => using(pairs.map(([weight, used]) => [weight, patternOf(used)])),
        explain: () => `${labelOf([own])} is computed with the weights of ${labelOf([other])}.`,
      };
      const bothWays = [...pairs, ...pairs.map(([first, second]) => [second, first])];
      const swap = (): NetworkPatch => using(bothWays.map(([weight, used]) => [weight, patternOf(used)]));
      const mutual = { patch: swap, undo: swap, explain: () => `The weights of ${labelOf([own, other])} are swapped.` };
      return isMutual ? [oneWay, mutual] : [oneWay];
    });
  });
}

function fromAnotherLayer(site: Site, stages: Stage[]): Hypothesis {
  const weights = stages.flatMap((stage) => stage.weights);
  const label = labelOf(stages.map((stage) => stage.weights[0]));
  const own = stages[0].layer as number;
  // A slow replay leaves time for the likely ones only: the neighbours, and the first layer's for all.
  const isLikely = (layer: number): boolean => layer === 0 || Math.abs(layer - own) === 1;
  const layers = integers(0, site.reference.layerCount - 1);
  return {
    parameter: { choices: layers.filter((layer) => layer !== own && (site.stage.layer !== null || isLikely(layer))) },
    patch: (layer) => using(weights.map((weight) => [weight, patternOf(weight).replace('*', String(layer))])),
    explain: (layer) => `Layer ${own} takes the weights of ${label} from layer ${layer}.`,
  };
}
