// An operation's trials on the activations that the CPU reference makes for a prompt.
import { LAYERLESS_OPERATIONS, type KernelName } from '../../config/kernels.ts';
import { FaultlineError } from '../../errors.ts';
import type { Model } from '../../model/model.ts';
import { lastReads, type ModelSpec } from '../../model/spec.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import { requireRunnable } from '../../runtime/engine.ts';
import { advance, type Task } from '../../task.ts';
import { expertsTrial, stageTrial } from '../checks/stage-trials.ts';
import * as trials from '../checks/trials.ts';
import type { HostRows, KernelTrial } from '../checks/trials.ts';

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
  const outputs = new Map<string, HostRows>();
  const freed = lastReads(stages);
  const found: RealTrial[] = [];
  for (const [done, stage] of stages.slice(0, needed).entries()) {
    advance(task, { label: 'Computing the activations on the CPU', done, total: needed });
    const inputs = stage.inputs.map((name) => outputs.get(name) as HostRows);
    if (isChosen(stage)) found.push(...(await trialsOf(stage, inputs, operation, model, tokens)));
    const values = await stage.run(
      inputs.map((input) => input.values),
      { tokens, firstToken: 0 },
    );
    for (const name of freed[done]) outputs.delete(name);
    outputs.set(stage.name, { values, width: stage.width });
  }
  if (found.length > 0) return found;
  const [place, other] = isLayerless ? [model.name, 'model'] : [`Layer ${layer} of ${model.name}`, 'layer or model'];
  const message = `${place} does not use the ${operation} kernel. Choose another ${other}, or run the checks, which need none.`;
  throw new FaultlineError('kernel-unused', message, { operation });
}

/** The uses of `operation` in one stage of the reference: none, mostly. */
async function trialsOf(
  stage: Stage,
  inputs: HostRows[],
  operation: KernelName,
  { spec }: Model,
  tokens: number[],
): Promise<RealTrial[]> {
  const [input, second] = inputs;
  const [weight, bias] = stage.weights;
  const vector = async (source?: Weight): Promise<Float32Array | null> => (source ? readWhole(source) : null);
  const one = (trial: KernelTrial, dtype: string | null = null): RealTrial[] => [{ name: stage.name, dtype, trial }];

  if (operation === 'sample') {
    if (stage.step !== 'logits') return [];
    return one(trials.sampleTrial(lastRow(input).values, tokens, spec.eosTokenIds, LAB_PENALTY));
  }
  if (!kernelsOf(stage).includes(operation)) return [];
  const product = operation === 'matvec' ? 'matvec' : 'matmul';
  const productInputs = product === 'matvec' ? inputs.map(lastRow) : inputs;
  switch (stage.operation) {
    case 'embed':
      return one(trials.embedTrial(weight, tokens, stage.settings.scale, null), weight.stored.dtype);
    case 'linear':
      return one(
        trials.productTrial(product, productInputs[0].values, weight, await vector(bias)),
        weight.stored.dtype,
      );
    case 'experts':
      return one(expertsTrial(stage, productInputs, product), weight.stored.dtype);
    case 'attention': {
      if (operation === 'kv_store') return cacheTrials(stage, inputs, spec);
      const sinks = weight && (await readWhole(weight));
      return one(trials.attentionTrial(inputs, stage.settings, stage.settings.headDim, sinks));
    }
    case 'activation':
      return one(trials.activationTrial(input, stage.settings, second ?? null));
    case 'sum':
      if (operation === 'scale') return one(stageTrial(stage, inputs));
      // The sum alone must be exact, so it gets the branch already scaled.
      return one(
        trials.residualTrial(input, { ...second, values: second.values.map((value) => value * stage.settings.scale) }),
      );
    default:
      return one(stageTrial(stage, inputs));
  }
}

function kernelsOf(stage: Stage): KernelName[] {
  switch (stage.operation) {
    case 'linear':
      return ['matmul', 'matvec'];
    case 'experts':
      return ['matmul', 'matvec', 'activation', 'experts'];
    case 'attention':
      return ['kv_store', 'attention'];
    case 'sum':
      return stage.settings.scale === 1 ? ['residual'] : ['scale', 'residual'];
    case 'copy':
    case 'module':
    case 'pool':
      return [];
    default:
      return [stage.operation];
  }
}

/** Of the keys and values, unless they are another layer's. */
function cacheTrials(stage: Stage<'attention'>, inputs: HostRows[], { stages }: ModelSpec): RealTrial[] {
  return stage.inputs.flatMap((name, index) => {
    if (index === 0 || stages.find((each) => each.name === name)?.layer !== stage.layer) return [];
    const trial = trials.cacheTrial(inputs[index], inputs[index].width / stage.settings.numKvHeads, 0);
    return [{ name, dtype: null, trial }];
  });
}

function lastRow({ values, width }: HostRows): HostRows {
  return { values: values.slice(-width), width };
}
