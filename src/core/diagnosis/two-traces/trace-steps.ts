import { LAYER_STEPS, splitStepName } from '../../trace/boundaries.ts';
import type { Trace } from '../../trace/trace.ts';
import type { RecordableStep } from '../observations.ts';

const OUTSIDE_LAYERS: Record<string, number> = {
  embeddings: -1,
  final_norm: 1e9,
  logits: 2e9,
  pooled: 3e9,
  normalized: 4e9,
};

/** The steps that any of the traces has, in the order they run. */
export function stepsInTraces(traces: Trace[]): RecordableStep[] {
  const widths = new Map(traces.flatMap(({ recordings }) => [...recordings].map(([name, { width }]) => [name, width])));
  const steps = [...widths].flatMap(([name, width]) => {
    const split = splitStepName(name);
    return split ? [{ name, width, headDim: null, inputs: [], ...split }] : [];
  });
  const places = placesInLayer(traces);
  const layerOf = ({ step, layer }: RecordableStep): number => layer ?? OUTSIDE_LAYERS[step];
  const placeOf = ({ name, step }: RecordableStep): number => places.get(name) ?? LAYER_STEPS.indexOf(step);
  return steps.sort((a, b) => layerOf(a) - layerOf(b) || placeOf(a) - placeOf(b));
}

/** A step that is not one of ours goes just after the one before it in its trace's `order`. */
function placesInLayer(traces: Trace[]): Map<string, number> {
  const places = new Map<string, number>();
  for (const { order = [] } of traces.map(({ metadata }) => metadata)) {
    let previous = { layer: null as number | null, place: -1 };
    for (const name of order) {
      const { step = '', layer = null } = splitStepName(name) ?? {};
      const after = (layer === previous.layer ? previous.place : -1) + 1 / (order.length + 1);
      previous = { layer, place: LAYER_STEPS.includes(step) ? LAYER_STEPS.indexOf(step) : after };
      places.set(name, previous.place);
    }
  }
  return places;
}
