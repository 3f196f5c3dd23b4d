// The stages from the final norm's output to the logits.
import type { ModelSpec, StageOutline, StageSpec } from '../spec.ts';

/** The name of the product with the output head. */
export const HEAD = 'lm_head';

/** Whether the stage is as wide as the vocabulary, and so is run only for the tokens whose logits are wanted. */
export function isOverVocabulary(name: string): boolean {
  return name === HEAD || name === 'logits';
}

export interface HeadSettings {
  /** Whether the matrix is `embed_tokens.weight` rather than `lm_head.weight`. */
  tiedHead: boolean;
  /** Logits become cap * tanh(logit / cap). */
  logitSoftcap: number | null;
}

export function headStages({ tiedHead, logitSoftcap }: HeadSettings, vocabSize: number): StageSpec[] {
  const wiring = { layer: null, role: null, width: vocabSize, headDim: null, weights: [] };
  const weights = tiedHead ? ['embed_tokens.weight'] : ['lm_head.weight', 'lm_head.bias'];
  const logits = { ...wiring, name: 'logits', step: 'logits', inputs: [HEAD] };
  return [
    { ...wiring, name: HEAD, step: null, inputs: ['final_norm'], weights, operation: 'linear', settings: null },
    logitSoftcap === null
      ? { ...logits, operation: 'copy', settings: null }
      : { ...logits, operation: 'softcap', settings: { cap: logitSoftcap } },
  ];
}

export function logitSoftcapOf(stages: readonly StageOutline[]): number | null {
  const logits = stages.at(-1);
  return logits?.operation === 'softcap' ? logits.settings.cap : null;
}

export function hasTiedHead({ stages }: ModelSpec): boolean {
  return stages.findLast(({ name }) => name === HEAD)?.weights[0] === 'embed_tokens.weight';
}

export function withHead(spec: ModelSpec, changes: Partial<HeadSettings>): ModelSpec {
  const settings = { tiedHead: hasTiedHead(spec), logitSoftcap: logitSoftcapOf(spec.stages), ...changes };
  const body = spec.stages.filter(({ name }) => !isOverVocabulary(name));
  return { ...spec, stages: [...body, ...headStages(settings, spec.vocabSize)] };
}
