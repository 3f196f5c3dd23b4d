// An operation's trials on the activations that the CPU reference makes for a prompt.
import { LAYERLESS_OPERATIONS, type Operation } from '../../config/kernels.ts';
import { FaultlineError } from '../../errors.ts';
import type { Model } from '../../model/model.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import { requireRunnable } from '../../runtime/engine.ts';
import { advance, type Task } from '../../task.ts';
import * as trials from '../checks/trials.ts';
import type { Rows, Trial } from '../checks/trials.ts';

export interface RealTrial {
  /** The step that it computes, such as `layers.1.v`. */
  name: string;
  dtype: string | null;
  trial: Trial;
}

export async function realTrials(
  model: Model,
  operation: Operation,
  layer: number,
  tokens: number[],
  task: Task,
): Promise<RealTrial[]> {
  const { layers } = model.spec;
  const isLayerless = LAYERLESS_OPERATIONS.includes(operation);
  if (!isLayerless && !(Number.isInteger(layer) && layer >= 0 && layer < layers.length)) {
    throw new FaultlineError('bad-layer', `${model.name} has layers 0 to ${layers.length - 1}. Choose one of them.`);
  }
  requireRunnable(model.spec, tokens, 0);

  const stages = allStages(model);
  const isChosen = (stage: Stage): boolean => stage.layer === (isLayerless ? null : layer);
  const needed = operation === 'embed' ? 1 : stages.findLastIndex(isChosen) + 1;
  const outputs = new Map<string, Rows>();
  const found: RealTrial[] = [];
  for (const [done, stage] of stages.slice(0, needed).entries()) {
    advance(task, { label: 'Computing the activations on the CPU', done, total: needed });
    const inputs = stage.inputs.map((name) => outputs.get(name) as Rows);
    if (isChosen(stage)) found.push(...(await trialsOf(stage, inputs, operation, model, tokens)));
    const values = await stage.run(
      inputs.map((input) => input.values),
      { tokens, firstToken: 0 },
    );
    if (stage.step === 'layer_output') outputs.clear();
    outputs.set(stage.name, { values, width: stage.width });
  }
  if (found.length > 0) return found;
  const message = `${model.name} does not use the ${operation} kernel. Choose another model, or run the checks, which need none.`;
  throw new FaultlineError('kernel-unused', message, { operation });
}

/** The uses of `operation` in one stage of the reference: none, mostly. */
async function trialsOf(
  stage: Stage,
  inputs: Rows[],
  operation: Operation,
  { spec }: Model,
  tokens: number[],
): Promise<RealTrial[]> {
  const [input, second, third] = inputs;
  const [weight, bias] = stage.weights;
  const { norms, rope, attention, ffn } = spec.layers[stage.layer ?? 0];
  const norm = stage.norm && stage.norm !== 'final_norm' ? norms[stage.norm] : null;
  const vector = async (source?: Weight): Promise<Float32Array | null> => (source ? readWhole(source) : null);
  const lastRow = (): Float32Array => input.values.slice(-input.width);
  const one = (trial: Trial, dtype: string | null = null): RealTrial[] => [{ name: stage.name, dtype, trial }];
  const is = (wanted: Operation, kind: Stage['kind']): boolean => operation === wanted && stage.kind === kind;

  if (is('embed', 'embed'))
    return one(trials.embedTrial(weight, tokens, spec.embeddingScale, null), weight.stored.dtype);
  if (is('norm', 'norm') && norm)
    return one(trials.normTrial(input, norm, await readWhole(weight), await vector(bias)));
  if (is('matmul', 'linear')) {
    return one(trials.productTrial('matmul', input.values, weight, await vector(bias)), weight.stored.dtype);
  }
  if (is('matvec', 'linear')) {
    return one(trials.productTrial('matvec', lastRow(), weight, await vector(bias)), weight.stored.dtype);
  }
  if (is('rope', 'rope') && rope) return one(trials.ropeTrial(input, rope, spec.headDim, 0));
  if (is('kv_store', 'attention')) {
    const cached = stage.inputs.map((name, index) => ({ name, rows: inputs[index] })).slice(1);
    return cached.map(({ name, rows }) => ({ name, dtype: null, trial: trials.cacheTrial(rows, spec.headDim, 0) }));
  }
  if (is('attention', 'attention')) return one(trials.attentionTrial(input, second, third, attention, spec.headDim));
  if (is('activation', 'activation')) return one(trials.activationTrial(input, ffn.activation, second ?? null));
  if (is('residual', 'sum')) return one(trials.residualTrial(input, second));
  if (is('softcap', 'softcap') && spec.logitSoftcap !== null) return one(trials.softcapTrial(input, spec.logitSoftcap));
  if (operation === 'sample' && stage.step === 'logits') {
    return one(trials.sampleTrial(lastRow(), tokens, spec.eosTokenIds, 1.1));
  }
  return [];
}
