import { FaultlineError } from '../errors.ts';
import type { Artifact } from '../formats/artifact.ts';
import { errorsIn } from '../formats/finding.ts';
import { compareSettings } from '../integrity/compare/compare-settings.ts';
import { compareTokenizers } from '../integrity/compare/compare-tokenizers.ts';
import { loadModel } from '../model/load-model.ts';
import type { Model } from '../model/model.ts';
import type { TargetFormat } from './conversion.ts';
import { requireWrittenFamily } from './dense-layers.ts';
import { planGguf, type GgufPlan } from './gguf/plan.ts';
import type { ConversionSettings } from './plan.ts';
import { planRdrr, type RdrrPlan } from './rdrr/plan.ts';

export type ConversionPlan = GgufPlan | RdrrPlan;

/** Refuses a model that the format cannot describe, before anything is written or replaced. */
export async function planConversion(
  source: Artifact,
  model: Model,
  settings: ConversionSettings & { format: TargetFormat; shardBytes: number },
): Promise<ConversionPlan> {
  requireWrittenFamily(model);
  const plan = await (settings.format === 'gguf'
    ? planGguf(source, model, settings)
    : planRdrr(source, model, settings, settings.shardBytes));
  const preview = await loadModel(plan.preview);
  const losses = errorsIn([
    ...compareSettings(preview.spec, model.spec),
    ...compareTokenizers(await preview.tokenizer(), await model.tokenizer(), true),
  ]);
  if (losses.length === 0) return plan;
  // A finding's remedy is for a file that exists, so only the sentence before it is kept.
  const [fact] = losses[0].message.split(/(?<= source\.) /);
  const message = `${settings.format.toUpperCase()} cannot describe ${model.name}, so nothing was written. As it would be read back, ${fact}`;
  throw new FaultlineError('unsupported-setting', message, { findings: losses });
}
