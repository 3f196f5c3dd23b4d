// A base as it is with its adapter merged. Each changed tensor is computed as its rows are read.
import type { Artifact, SafetensorsArtifact, StoredTensor } from '../../formats/artifact.ts';
import { computedSource } from '../../formats/computed-source.ts';
import { isRecord } from '../../formats/json.ts';
import { valueCount } from '../../formats/shape.ts';
import { EMBEDDINGS_WEIGHT, hasTiedHead, HEAD } from '../graph/head.ts';
import { inspectModel } from '../inspect-model.ts';
import type { Model } from '../model.ts';
import { readWhole, type Weight } from '../weight.ts';
import { keptWeakly, withSum } from '../weights/derived-weight.ts';
import { storedWeight, transposedPart } from '../weights/views.ts';
import { unsupportedAdapter } from './adapter-config.ts';
import { editsOf, type Adapter, type LowRankChange, type TensorEdit } from './read-adapter.ts';

const HEAD_TENSOR = 'lm_head.weight';

export async function mergeAdapter(base: SafetensorsArtifact, adapter: Adapter): Promise<SafetensorsArtifact> {
  const { spec, bindings } = await inspectModel(base);
  const tied = spec && hasTiedHead(spec) ? bindings.get(EMBEDDINGS_WEIGHT)?.stored : undefined;
  const untied = tied ? new Map(base.tensors).set(HEAD_TENSOR, { ...tied, name: HEAD_TENSOR }) : base.tensors;
  const edits = editsOf(adapter, untied);

  // PEFT runs what it adds to one of two tied modules in that one alone.
  const unties = tied && (edits.has(tied.name) || edits.has(HEAD_TENSOR));
  if (unties) {
    if (adapter.config.ensure_weight_tying || tied.name === HEAD_TENSOR) {
      throw unsupportedAdapter(adapter.name, 'it changes embeddings that stay tied to the head (ensure_weight_tying)');
    }
    shareBaseLayer(edits, [tied, untied.get(HEAD_TENSOR) as StoredTensor]);
  }
  const tensors = new Map(unties ? untied : base.tensors);
  for (const [name, edit] of edits) tensors.set(name, editedTensor(edit));
  return { ...base, tensors, config: unties ? withoutTying(base.config) : base.config };
}

/** For a model that Transformers runs, which goes by the base's own config and so keeps its head tied. */
export function refuseUntying({ name, spec, weights }: Model, { tensors }: Artifact): void {
  const isTied = spec.stages.some((stage) => stage.name === HEAD && stage.weights.includes(EMBEDDINGS_WEIGHT));
  if (!isTied || !(weights.get(EMBEDDINGS_WEIGHT)?.adapter ?? tensors.get(HEAD_TENSOR)?.adapter)) return;
  throw unsupportedAdapter(`of ${name}`, 'it changes the embeddings or the head, which Transformers runs tied');
}

/** A saved base_layer is loaded into the memory that both tied modules share. */
function shareBaseLayer(edits: Map<string, TensorEdit>, twins: StoredTensor[]): void {
  const saved = twins.map(({ name }) => edits.get(name)?.saved).find((one) => one?.name.includes('.base_layer.'));
  if (saved) for (const base of twins) edits.set(base.name, { base, saved, ...edits.get(base.name) });
}

function withoutTying(config: SafetensorsArtifact['config']): Record<string, unknown> {
  const text = config?.text_config;
  return { ...config, tie_word_embeddings: false, ...(isRecord(text) && { text_config: withoutTying(text) }) };
}

function editedTensor({ base, saved = base, lowRank }: TensorEdit): StoredTensor {
  const whole = (tensor: StoredTensor): Weight => storedWeight(base.name, tensor);
  const baseType = base.dtype;
  if (!lowRank) {
    const change = computedTensor(base, withSum(whole(saved), whole(base), -1).readRows);
    return { ...saved, name: base.name, adapter: { change, baseType, lora: null } };
  }
  const { rank, alpha, scale } = lowRank;
  const change = computedTensor(base, productRows(lowRank));
  const merged = computedTensor(base, withSum(whole(saved), whole(change), 1).readRows);
  return { ...merged, adapter: { change, baseType, lora: { rank, alpha, scale } } };
}

/** In F32, with the name and shape of `like`. */
function computedTensor(like: StoredTensor, readRows: Weight['readRows']): StoredTensor {
  const size = { rows: valueCount(like.shape.slice(0, -1)), columns: like.shape.at(-1) ?? 1 };
  return { ...like, dtype: 'F32', bytes: computedSource(like.bytes.name, size, readRows) };
}

/** Of scale * B * A, in the base's own orientation. */
function productRows({ a, b, isTransposed, rank, scale }: LowRankChange): Weight['readRows'] {
  const [left, right] = (isTransposed ? [a, b] : [b, a]).map((factor) => {
    const weight = storedWeight(factor.name, factor);
    return isTransposed ? transposedPart(weight, weight.columns, (row) => row) : weight;
  });
  const { columns } = right;
  const readRight = keptWeakly(() => readWhole(right));
  return async (firstRow, rowCount) => {
    const [shares, directions] = [await left.readRows(firstRow, rowCount), await readRight()];
    const values = new Float32Array(rowCount * columns);
    const sums = new Float64Array(columns);
    for (let row = 0; row < rowCount; row++) {
      sums.fill(0);
      for (let direction = 0; direction < rank; direction++) {
        const [share, start] = [scale * shares[row * rank + direction], direction * columns];
        for (let column = 0; column < columns; column++) sums[column] += share * directions[start + column];
      }
      values.set(sums, row * columns);
    }
    return values;
  };
}
