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

/** The reference's stages in which each operation does the work. Sampling follows the last of them. */
const STAGE_KINDS: Record<Exclude<Operation, 'sample'>, Stage['kind']> = {
  embed: 'embed',
  norm: 'norm',
  matmul: 'linear',
  matvec: 'linear',
  rope: 'rope',
  kv_store: 'attention',
  attention: 'attention',
  activation: 'activation',
  residual: 'sum',
  softcap: 'softcap',
};
/** Any repetition penalty but 1, so that a sampling kernel has to apply it. */
const LAB_PENALTY = 1.1;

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
  const { headDim, logitSoftcap } = spec;

  if (operation === 'sample') {
    return stage.step === 'logits' ? one(trials.sampleTrial(lastRow(), tokens, spec.eosTokenIds, LAB_PENALTY)) : [];
  }
  if (stage.kind !== STAGE_KINDS[operation]) return [];
  switch (operation) {
    case 'embed':
      return one(trials.embedTrial(weight, tokens, spec.embeddingScale, null), weight.stored.dtype);
    case 'norm':
      return norm ? one(trials.normTrial(input, norm, await readWhole(weight), await vector(bias))) : [];
    case 'matmul':
    case 'matvec': {
      const values = operation === 'matmul' ? input.values : lastRow();
      return one(trials.productTrial(operation, values, weight, await vector(bias)), weight.stored.dtype);
    }
    case 'rope':
      return rope ? one(trials.ropeTrial(input, rope, headDim, 0)) : [];
    case 'kv_store': {
      const cached = stage.inputs.map((name, index) => ({ name, rows: inputs[index] })).slice(1);
      return cached.map(({ name, rows }) => ({ name, dtype: null, trial: trials.cacheTrial(rows, headDim, 0) }));
    }
    case 'attention':
      return one(trials.attentionTrial(input, second, third, attention, headDim));
    case 'activation':
      return one(trials.activationTrial(input, ffn.activation, second ?? null));
    case 'residual':
      return one(trials.residualTrial(input, second));
    case 'softcap':
      return logitSoftcap === null ? [] : one(trials.softcapTrial(input, logitSoftcap));
  }
}
