import type { Model, Network } from './model.ts';
import type { Positions, RopeSpec } from './spec.ts';

/** The model as it runs a sequence whose first token has this position, as it has behind left padding. */
export function startingAt(model: Model, firstPosition = 0): Model {
  if (firstPosition === 0) return model;
  const moved = ({ stride, offset }: Positions): Positions => ({ stride, offset: offset + stride * firstPosition });
  const movedRope = (rope: RopeSpec): RopeSpec => ({ ...rope, positions: moved(rope.positions) });
  const movedNetwork = ({ spec, weights }: Network): Network => ({
    weights,
    spec: {
      ...spec,
      learnedPositions: spec.learnedPositions && moved(spec.learnedPositions),
      layers: spec.layers.map((layer) => ({ ...layer, rope: layer.rope && movedRope(layer.rope) })),
    },
  });
  return { ...model, ...movedNetwork(model), decode: model.decode && movedNetwork(model.decode) };
}
