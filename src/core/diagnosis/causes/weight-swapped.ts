import { integers } from '../../compute/arrays.ts';
import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { areFusedHalves } from './fused-halves.ts';
import { weightsLabel } from './names.ts';
import {
  exchanging,
  pairUp,
  patternOf,
  singlesAndGroups,
  suspectedModules,
  suspectedWeights,
  using,
  withBias,
} from './sites.ts';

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
    const modules = suspectedModules(site).filter(({ stage }) => stage.layer !== null);
    const groups = singlesAndGroups(modules, [
      ({ stage }) => stage.operation === 'linear',
      ({ stage }) => stage.operation === 'experts',
    ]);
    return [
      ...modules.flatMap(({ weights }) => siblingForms(site, weights)),
      ...groups.map((group) => fromAnotherLayer(site, group)),
    ];
  },
};

/** The layer's number, and any expert's: "layers.3.", "layers.3.experts.0.". */
function homeOf({ name }: Weight): string | undefined {
  return /^layers\.\d+\.(experts\.\d+\.)?/.exec(name)?.[0];
}

function siblingForms(site: Site, module: Weight[]): TensorHypothesis[] {
  const [own] = module;
  if (!own.name.endsWith('.weight')) return [];
  const siblings = [...site.reference.weights.values()].filter(
    (other) =>
      other.rows === own.rows &&
      other.columns === own.columns &&
      other.name.endsWith('.weight') &&
      other.name !== own.name &&
      homeOf(other) === homeOf(own),
  );
  return siblings.flatMap((other) => {
    const whole = pairUp(module, withBias(site, other));
    const forms = whole.length > 1 ? [whole.slice(0, 1), whole] : [whole];
    const isSuspected = suspectedWeights(site).some(({ name }) => name === other.name);
    const isMutual = own.name < other.name && isSuspected && !areFusedHalves(own, other);
    return forms.flatMap((pairs) => {
      const oneWay: TensorHypothesis = {
        patch: () => using(pairs),
        explain: () => `${weightsLabel([own])} is computed with the weights of ${weightsLabel([other])}.`,
      };
      const swap = (): NetworkPatch => exchanging(pairs);
      const mutual = {
        patch: swap,
        undo: swap,
        explain: () => `The weights of ${weightsLabel([own, other])} are swapped.`,
      };
      return isMutual ? [oneWay, mutual] : [oneWay];
    });
  });
}

function fromAnotherLayer(site: Site, modules: { stage: Stage; weights: Weight[] }[]): TensorHypothesis {
  const patterns = modules.flatMap(({ weights }) => weights.map(patternOf));
  const label = weightsLabel(modules.map(({ weights }) => weights[0]));
  const own = modules[0].stage.layer as number;
  // A slow replay leaves time for the likely ones only: the neighbours, and the first layer's for all.
  const isLikely = (layer: number): boolean => layer === 0 || Math.abs(layer - own) === 1;
  const layers = integers(0, site.reference.layerCount - 1);
  return {
    parameter: { choices: layers.filter((layer) => layer !== own && (site.stage.layer !== null || isLikely(layer))) },
    patch: (layer) => ({
      weights: Object.fromEntries(patterns.map((pattern) => [pattern, { use: pattern.replace('*', String(layer)) }])),
    }),
    explain: (layer) => `Layer ${own} takes the weights of ${label} from layer ${layer}.`,
  };
}
