import type { Artifact, StoredTensor } from '../../formats/artifact.ts';
import { formatShape } from '../../formats/shape.ts';
import type { Finding } from '../../integrity/finding.ts';
import { QKV } from '../settings/decoder.ts';
import type { ModelSpec } from '../spec.ts';
import { LAYER_PROJECTIONS, type Projection, type Weight } from '../weight.ts';
import { ggufConventions, type Conventions } from './gguf-conventions.ts';
import { pairedIndex } from './pair-order.ts';
import { ggufTensorName, hfTensorNames, namingOf, splitWeightName } from './tensor-names.ts';
import { mappedVector, rowRange, storedWeight, transposedPart, unpairedRows } from './views.ts';
import { weightShapes } from './weight-shapes.ts';

/** Where a weight is in its file, and which of the file's conventions must be undone. */
export interface Binding extends Conventions {
  stored: StoredTensor;
  /** The weight's own shape. */
  shape: number[];
  /** Its first output, where it shares a tensor with others. */
  firstOutput: number | null;
  isTransposed: boolean;
}

/** Finds each weight's tensor. One that is absent or of the wrong shape gets a finding instead. */
export function bindWeights(
  artifact: Artifact,
  spec: ModelSpec,
  biased: readonly Projection[],
): { bindings: Map<string, Binding>; findings: Finding[] } {
  const isGguf = artifact.format === 'gguf';
  const naming = namingOf(spec);

  const bindings = new Map<string, Binding>();
  const findings = new Map<string, Finding>();

  // llama.cpp applies any bias that it finds. The other runtimes load those that the settings name.
  for (const [name, shape] of weightShapes(spec, isGguf ? LAYER_PROJECTIONS : biased)) {
    const { layer, module, kind } = splitWeightName(name);
    const candidates = isGguf ? [ggufTensorName(name, naming)] : hfTensorNames(name, naming);
    // Of two tied tensors, the safetensors library keeps either.
    if (module === 'embed_tokens' && spec.tiedHead) candidates.push('lm_head.weight');
    const stored = candidates.map((candidate) => artifact.tensors.get(candidate)).find(Boolean);
    const isProjection = layer !== null && module.endsWith('_proj');
    if (!stored) {
      const isOptional = isProjection && kind === 'bias' && !biased.includes(module as Projection);
      if (!isOptional) findings.set(candidates[0], missingTensor(candidates[0], module));
      continue;
    }

    // GPT-2 keeps Q, K and V in one tensor, in that order.
    const part = naming.hasLearnedPositions ? QKV.indexOf(module as Projection) : -1;
    // GPT-2's Conv1D layers store [in, out].
    const isTransposed = naming.hasLearnedPositions && !isGguf && isProjection && kind === 'weight';
    const whole = part < 0 ? shape : shape.with(0, 3 * shape[0]);
    const expected = isTransposed ? whole.toReversed() : whole;
    if (formatShape(stored.shape) !== formatShape(expected)) {
      findings.set(stored.name, shapeMismatch(stored, expected));
      continue;
    }
    bindings.set(name, {
      stored,
      shape,
      firstOutput: part < 0 ? null : part * shape[0],
      isTransposed,
      ...(isGguf ? ggufConventions(name, spec) : { pairedHeadDim: null, addedOffset: 0 }),
    });
  }
  return { bindings, findings: [...findings.values()] };
}

export function boundWeight(
  name: string,
  { stored, shape, firstOutput, isTransposed, pairedHeadDim, addedOffset }: Binding,
): Weight {
  const weight = storedWeight(name, stored);
  const [outputs] = shape;
  const first = firstOutput ?? 0;
  if (shape.length === 1) {
    if (firstOutput === null && pairedHeadDim === null && addedOffset === 0) return weight;
    const storedIndex = (index: number): number => first + (pairedHeadDim ? pairedIndex(index, pairedHeadDim) : index);
    return mappedVector(weight, outputs, (values, index) => values[storedIndex(index)] - addedOffset);
  }
  if (isTransposed) return transposedPart(weight, first, outputs);
  if (firstOutput !== null) return rowRange(weight, first, outputs);
  return pairedHeadDim ? unpairedRows(weight, pairedHeadDim) : weight;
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
