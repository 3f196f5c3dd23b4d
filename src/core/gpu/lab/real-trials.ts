// An operation's trials on the activations that the CPU reference makes for a prompt.
import { LAYERLESS_OPERATIONS, type KernelName } from '../../config/kernels.ts';
import { FaultlineError } from '../../errors.ts';
import type { Activation } from '../../model/graph/settings.ts';
import type { Model } from '../../model/model.ts';
import { lastReads } from '../../model/spec.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import { requireRunnable } from '../../runtime/engine.ts';
import { advance, type Task } from '../../task.ts';
import * as trials from '../checks/trials.ts';
import type { Rows, KernelTrial } from '../checks/trials.ts';

export interface RealTrial {
  /** The step that it computes, such as `layers.1.v`. */
  name: string;
  dtype: string | null;
  trial: KernelTrial;
}

/** Any repetition penalty but 1, so that a sampling kernel has to apply it. */
const LAB_PENALTY = 1.1;

export async function realTrials(
  model: Model,
  operation: KernelName,
  layer: number,
  tokens: number[],
  task: Task,
): Promise<RealTrial[]> {
  const { layerCount } = model.spec;
  const isLayerless = LAYERLESS_OPERATIONS.includes(operation);
  if (!isLayerless && !(Number.isInteger(layer) && layer >= 0 && layer < layerCount)) {
    throw new FaultlineError('bad-layer', `${model.name} has layers 0 to ${layerCount - 1}. Choose one of them.`);
  }
  requireRunnable(model.spec, tokens, 0);

  const stages = allStages(model);
  const isChosen = (stage: Stage): boolean => stage.layer === (isLayerless ? null : layer);
  const needed = operation === 'embed' ? 1 : stages.findLastIndex(isChosen) + 1;
  const outputs = new Map<string, Rows>();
  const freed = lastReads(stages);
  const found: RealTrial[] = [];
  for (const [done, stage] of stages.slice(0, needed).entries()) {
    advance(task, { label: 'Computing the activations on the CPU', done, total: needed });
    const inputs = stage.inputs.map((name) => outputs.get(name) as Rows);
    if (isChosen(stage)) found.push(...(await trialsOf(stage, inputs, operation, model, tokens)));
    const values = await stage.run(
      inputs.map((input) => input.values),
      { tokens, firstToken: 0 },
    );
    for (const name of freed[done]) outputs.delete(name);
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
  operation: KernelName,
  { spec }: Model,
  tokens: number[],
): Promise<RealTrial[]> {
  const [input, second, third] = inputs;
  const [weight, bias] = stage.weights;
  const vector = async (source?: Weight): Promise<Float32Array | null> => (source ? readWhole(source) : null);
  const lastRow = (): Float32Array => input.values.slice(-input.width);
  const one = (trial: KernelTrial, dtype: string | null = null): RealTrial[] => [{ name: stage.name, dtype, trial }];

  if (operation === 'sample') {
    return stage.step === 'logits' ? one(trials.sampleTrial(lastRow(), tokens, spec.eosTokenIds, LAB_PENALTY)) : [];
  }
  if (stage.operation === 'linear' && (operation === 'matmul' || operation === 'matvec')) {
    const values = operation === 'matmul' ? input.values : lastRow();
    return one(trials.productTrial(operation, values, weight, await vector(bias)), weight.stored.dtype);
  }
  if (stage.operation === 'attention' && operation === 'kv_store') {
    const cached = stage.inputs.map((name, index) => ({ name, rows: inputs[index] })).slice(1);
    return cached.map(({ name, rows }) => ({
      name,
      dtype: null,
      trial: trials.cacheTrial(rows, stage.settings.headDim, 0),
    }));
  }
  if (stage.operation === 'sum' && operation === 'residual') return one(trials.residualTrial(input, second));
  if (stage.operation !== operation) return [];
  switch (stage.operation) {
    case 'embed':
      return one(trials.embedTrial(weight, tokens, stage.settings.scale, null), weight.stored.dtype);
    case 'norm':
      return one(trials.normTrial(input, stage.settings, await readWhole(weight), await vector(bias)));
    case 'rope':
      return one(trials.ropeTrial(input, stage.settings, stage.headDim ?? stage.width, 0));
    case 'attention':
      return one(trials.attentionTrial(input, second, third, stage.settings, stage.settings.headDim));
    case 'activation':
      return one(trials.activationTrial(input, stage.settings.activation as Activation, second ?? null));
    case 'softcap':
      return one(trials.softcapTrial(input, stage.settings.cap));
  }
}
