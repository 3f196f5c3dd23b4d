import { LAYER_NORMS, type ModelSpec, type NormSpec } from '../spec.ts';
import { LAYER_PROJECTIONS, type Projection } from '../weight.ts';

/** Every weight of a model, in its order, with its shape: [out, in] or [size]. `biased` have a bias too. */
export function weightShapes(spec: ModelSpec, biased: readonly Projection[]): Map<string, number[]> {
  const { vocabSize, hiddenSize: hidden, intermediateSize: inner, headDim } = spec;
  const [queries, keys] = [spec.numHeads * headDim, spec.numKvHeads * headDim];
  const projections: Record<Projection, number[]> = {
    q_proj: [queries, hidden],
    k_proj: [keys, hidden],
    v_proj: [keys, hidden],
    o_proj: [hidden, queries],
    gate_proj: [inner, hidden],
    up_proj: [inner, hidden],
    down_proj: [hidden, inner],
  };
  const shapes = new Map([['embed_tokens.weight', [vocabSize, hidden]]]);
  const addNorm = (name: string, norm: NormSpec | null, size: number): void => {
    if (norm) shapes.set(`${name}.weight`, [size]);
    if (norm?.kind === 'layer') shapes.set(`${name}.bias`, [size]);
  };

  if (spec.learnedPositions) shapes.set('embed_positions.weight', [spec.maxPositions, hidden]);
  for (const [index, layer] of spec.layers.entries()) {
    for (const name of LAYER_NORMS) {
      addNorm(`layers.${index}.${name}`, layer.norms[name], name === 'q_norm' || name === 'k_norm' ? headDim : hidden);
    }
    for (const name of LAYER_PROJECTIONS) {
      if (name === 'gate_proj' && !layer.ffn.gated) continue;
      shapes.set(`layers.${index}.${name}.weight`, projections[name]);
      if (biased.includes(name)) shapes.set(`layers.${index}.${name}.bias`, [projections[name][0]]);
    }
  }
  addNorm('final_norm', spec.finalNorm, hidden);
  if (!spec.tiedHead) shapes.set('lm_head.weight', [vocabSize, hidden]);
  return shapes;
}
