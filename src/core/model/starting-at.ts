import type { Positions } from './graph/settings.ts';
import type { Model, Network } from './model.ts';
import type { StageSpec } from './spec.ts';

/** The model as it runs a sequence whose first token has this position, as it has behind left padding. */
export function startingAt(model: Model, firstPosition = 0): Model {
  if (firstPosition === 0) return model;
  const moved = ({ stride, offset }: Positions): Positions => ({ stride, offset: offset + stride * firstPosition });
  function movedStage(stage: StageSpec): StageSpec {
    if (stage.operation === 'module') {
      return { ...stage, settings: { ...stage.settings, inputs: { ...stage.settings.inputs, firstPosition } } };
    }
    if ((stage.operation !== 'rope' && stage.operation !== 'embed') || !stage.settings.positions) return stage;
    return { ...stage, settings: { ...stage.settings, positions: moved(stage.settings.positions) } } as StageSpec;
  }
  const movedNetwork = ({ spec, weights }: Network): Network => ({
    weights,
    spec: { ...spec, stages: spec.stages.map(movedStage) },
  });
  return { ...model, ...movedNetwork(model), decode: model.decode && movedNetwork(model.decode) };
}
