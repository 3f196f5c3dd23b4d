// What a graph needs of each weight: how it is held, and the shape that its stage implies.
import { FaultlineError } from '../errors.ts';
import type { Network } from '../model/model.ts';
import { matricesOfExpert, weightsOf, type Weight } from '../model/weight.ts';
import { onceFor } from '../once.ts';
import type { WeightedStage } from '../reference/operation.ts';

export interface Need {
  weight: Weight;
  /** A matrix stays in its storage type, a vector is F32, and an expert's weight is not read until it is chosen. */
  kind: 'matrix' | 'vector' | 'expert';
  /** A null is any size. */
  rows: number | null;
  /** The sizes that will do. */
  columns: number[] | null;
}

const weighted = new WeakMap<Network, WeightedStage[]>();

/** Made once, since a stage of experts names hundreds of weights. */
export function weightedStages(network: Network): WeightedStage[] {
  const { spec, weights } = network;
  return onceFor(weighted, network, () =>
    spec.stages.map((stage) => ({ ...stage, weights: weightsOf(stage, weights) })),
  );
}

export function listNeeds(network: Network): Need[] {
  const widths = new Map(network.spec.stages.map(({ name, width }) => [name, width]));
  return weightedStages(network).flatMap((stage) =>
    needsOf(stage, widths.get(stage.inputs[0]) ?? 0, network.spec.vocabSize),
  );
}

function needsOf(stage: WeightedStage, inputWidth: number, vocabSize: number): Need[] {
  const { weights, width } = stage;
  const vectors = (list: Weight[], ...columns: number[]): Need[] =>
    list.map((weight) => ({ weight, kind: 'vector', rows: 1, columns }));
  const projection = ([weight, ...bias]: Weight[], rows: number, columns: number): Need[] => [
    { weight, kind: 'matrix', rows, columns: [columns] },
    ...vectors(bias, rows),
  ];
  switch (stage.operation) {
    case 'embed':
      return weights.map((weight, index) => ({
        weight,
        kind: 'matrix',
        rows: index === 0 ? vocabSize : null,
        columns: [width],
      }));
    case 'linear':
      return projection(weights, width, inputWidth);
    case 'norm':
      return vectors(weights, weights[0]?.columns === width ? width : (stage.headDim ?? width));
    case 'attention':
      return vectors(weights, stage.settings.numHeads);
    case 'scale':
      return vectors(weights, width, 1);
    case 'convolution':
      return [{ weight: weights[0], kind: 'vector', rows: width, columns: null }, ...vectors(weights.slice(1), width)];
    case 'delta_rule':
      return vectors(weights, stage.settings.valueHeads);
    case 'experts': {
      const { count, size } = stage.settings;
      return Array.from({ length: count }, (_, expert) => matricesOfExpert(weights, expert))
        .flatMap(({ gate, up, down }) => [
          ...projection(gate, size, width),
          ...projection(up, size, width),
          ...projection(down, width, size),
        ])
        .map((need) => ({ ...need, kind: 'expert' }));
    }
    default:
      return vectors(weights, width);
  }
}

/** A kernel that read past a buffer's end would give wrong values and no error. */
export function requireShape({ weight, rows, columns }: Need): void {
  if ((rows === null || weight.rows === rows) && (columns === null || columns.includes(weight.columns))) return;
  const needed = `[${rows ?? 'any'}, ${columns?.join(' or ') ?? 'any'}]`;
  const shapes = `[${weight.rows}, ${weight.columns}], but the model's settings need ${needed}`;
  throw new FaultlineError('shape-mismatch', `${weight.name} is ${shapes}. Run "faultline check" on the model.`, {
    tensor: weight.name,
  });
}
