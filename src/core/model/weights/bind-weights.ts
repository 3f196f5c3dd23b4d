import type { Artifact, StoredTensor } from '../../formats/artifact.ts';
import type { Finding } from '../../formats/finding.ts';
import { allValues } from '../../formats/packed/grids.ts';
import { formatShape, valueCount } from '../../formats/shape.ts';
import type { Blueprint } from '../graph/decoder.ts';
import { hasTiedHead } from '../graph/head.ts';
import type { Weight } from '../weight.ts';
import { withAdapterView, withValues } from './derived-weight.ts';
import type { FusedPart, Place, WeightLayout } from './layout.ts';
import { hasOffsetInNorms, isMlx, withTorchShapes } from './mlx-places.ts';
import { pairedIndex } from './pair-order.ts';
import { tensorsFor, type Naming } from './tensor-names.ts';
import { tiledIndex } from './tiled-order.ts';
import { mappedVector, pickedColumns, pickedRows, storedWeight, transposedBlocks, transposedPart } from './views.ts';

/** Where a weight is in its file, and which of the file's conventions must be undone. */
export interface Binding {
  stored: StoredTensor;
  place: Place;
  layout: WeightLayout;
  /** What the file has added to each value. */
  addedOffset: number;
  /** What llama.cpp multiplies the product by: one number, or one for each expert. */
  factors?: StoredTensor;
}

/** Finds the tensor of each weight that the graph reads. One that is absent or of the wrong shape gets a finding. */
export function bindWeights(
  artifact: Artifact,
  blueprint: Blueprint,
): { bindings: Map<string, Binding>; findings: Finding[] } {
  const isGguf = artifact.format === 'gguf';
  const bindings = new Map<string, Binding>();
  const findings = new Map<string, Finding>();
  const naming = namingOf(artifact);
  const given = withTorchShapes(artifact).tensors;
  const tensors = blueprint.layout.checkpoint.sanitize?.(given) ?? given;
  const holdsOffset = isGguf || (naming === 'mlx' && hasOffsetInNorms(artifact.tensors));
  const isTied = hasTiedHead(blueprint.spec);
  // These have the name that the experts' factors would have.
  const hasExpertScales = blueprint.layout.weights.values().some(({ module }) => module.name === 'expert_scales');

  for (const name of new Set(blueprint.spec.stages.flatMap(({ weights }) => weights))) {
    const layout = blueprint.layout.weights.get(name);
    if (!layout || (layout.isOptional && !isGguf)) continue;
    const candidates = tensorsFor(blueprint.layout, name, naming);
    // Of two tied tensors, the safetensors library keeps either.
    if (name === 'embed_tokens.weight' && isTied) candidates.push({ ...candidates[0], tensor: 'lm_head.weight' });
    const found = candidates.find(({ tensor }) => tensors.has(tensor));
    if (!found) {
      const [{ tensor }] = candidates;
      if (!layout.isOptional) findings.set(tensor, missingTensor(tensor, layout.module.name));
      continue;
    }
    const stored = tensors.get(found.tensor) as StoredTensor;
    // A quantizer makes a linear layer of GPT-2's Conv1D.
    const place = stored.packing && !found.place.heads ? { ...found.place, isTransposed: false } : found.place;
    const expected = storedShape(layout, place);
    if (isSameShape(stored.shape, expected)) {
      const addedOffset = holdsOffset ? (layout.normOffset ?? 0) : 0;
      const factors = isGguf && !(layout.expert && hasExpertScales) ? factorsOf(stored, layout, tensors) : undefined;
      bindings.set(name, { stored, place, layout, addedOffset, factors });
    } else {
      findings.set(stored.name, shapeMismatch(stored, expected));
    }
  }
  return { bindings, findings: [...findings.values()] };
}

function namingOf(artifact: Artifact): Naming {
  if (artifact.format === 'gguf') return 'gguf';
  return isMlx(artifact) ? 'mlx' : 'hf';
}

function factorsOf(
  { name, dtype }: StoredTensor,
  { expert }: WeightLayout,
  tensors: ReadonlyMap<string, StoredTensor>,
): StoredTensor | undefined {
  const factors = ['NVFP4', 'F8_E4M3'].includes(dtype) ? tensors.get(name.replace(/\.weight$/, '.scale')) : undefined;
  return factors?.dtype === 'F32' && valueCount(factors.shape) === (expert?.count ?? 1) ? factors : undefined;
}

function storedShape({ shape, expert }: WeightLayout, { part, isTransposed, isStacked, heads = 1 }: Place): number[] {
  const whole = shape.with(0, part?.total ?? shape[0] / heads);
  const one = isTransposed ? whole.toReversed() : whole;
  const count = isStacked && expert ? expert.count : heads;
  return count > 1 ? [count, ...one] : one;
}

/** An axis of size 1 moves no value, unless it is the last: a convolution is [channels, 1, taps] in some files. */
function isSameShape(first: number[], second: number[]): boolean {
  const telling = (shape: number[]): string =>
    formatShape(shape.filter((size, axis) => size !== 1 || axis === shape.length - 1));
  return telling(first) === telling(second);
}

export function boundWeight(name: string, binding: Binding): Weight {
  const weight = withAdapterView(binding.stored, (stored) => inOwnConventions(name, { ...binding, stored }));
  const { factors, layout } = binding;
  if (!factors) return weight;
  const stored = weight.stored.dtype === 'F8_E4M3' ? { ...weight.stored, dtype: 'scaled fp8' } : weight.stored;
  return withValues({ ...weight, stored }, async (firstRow, rowCount) => {
    const factor = (await allValues(factors))[layout.expert?.index ?? 0];
    return (await weight.readRows(firstRow, rowCount)).map((value) => value * factor);
  });
}

function inOwnConventions(name: string, { stored, place, layout, addedOffset }: Binding): Weight {
  const { part, pairedHeadDim, tiledOutputs, tiledInputs, isTransposed, heads } = place;
  const whole = storedWeight(name, stored);
  const weight = place.isStacked && layout.expert ? ofExpert(whole, layout.expert) : whole;
  const [outputs] = layout.shape;
  const isMoved = (part ?? pairedHeadDim ?? tiledOutputs) !== undefined;
  const storedIndex = (index: number): number => {
    const paired = pairedHeadDim ? pairedIndex(index, pairedHeadDim) : index;
    return indexInPart(tiledOutputs ? tiledIndex(paired, tiledOutputs) : paired, part);
  };
  if (layout.shape.length === 1) {
    if (place.isNegatedExponential && layout.kind === 'weight') {
      return mappedVector(weight, outputs, (values, index) => Math.log(-values[storedIndex(index)]));
    }
    if (!isMoved && addedOffset === 0) return weight;
    return mappedVector(weight, outputs, (values, index) => values[storedIndex(index)] - addedOffset);
  }
  if (isTransposed) return heads ? transposedBlocks(weight, heads) : transposedPart(weight, outputs, storedIndex);
  if (tiledInputs) return pickedColumns(weight, tiledInputs.headDim, (column) => tiledIndex(column, tiledInputs));
  return isMoved ? pickedRows(weight, outputs, storedIndex) : weight;
}

function ofExpert(stack: Weight, { index, count }: NonNullable<WeightLayout['expert']>): Weight {
  const rows = stack.rows / count;
  return pickedRows(stack, rows, (row) => index * rows + row);
}

function indexInPart(index: number, part: FusedPart | undefined): number {
  if (!part) return index;
  const { first, run = part.total, period = run } = part;
  return first + Math.floor(index / run) * period + (index % run);
}

function missingTensor(tensor: string, module: string): Finding {
  const remedy =
    module === 'lm_head'
      ? 'If the head shares the embeddings, turn tying on in the settings; otherwise convert or download the model again.'
      : 'Convert or download the model again.';
  return {
    code: 'missing-tensor',
    severity: 'error',
    message: `The settings call for ${tensor}, but no file holds it. ${remedy}`,
    tensor,
  };
}

function shapeMismatch({ name, shape, spans }: StoredTensor, expected: number[]): Finding {
  const isTransposed = formatShape(shape.toReversed()) === formatShape(expected);
  const remedy = isTransposed
    ? 'It seems to be transposed: convert the model again.'
    : 'Check that the settings belong to these weights.';
  const message = `${name} has shape ${formatShape(shape)}, but the settings call for ${formatShape(expected)}. ${remedy}`;
  return { code: 'shape-mismatch', severity: 'error', message, file: spans[0]?.file, tensor: name };
}
