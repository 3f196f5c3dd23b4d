// The stages from the final norm's output to the logits.
import type { Computation, ModelSpec, StageOutline, StageSpec } from '../spec.ts';

/** The name of the product with the output head. */
export const HEAD = 'lm_head';
/** The two tables with a row for each token. */
export const EMBEDDINGS_WEIGHT = 'embed_tokens.weight';
export const HEAD_WEIGHT = 'lm_head.weight';

/** Whether the stage is as wide as the vocabulary, and so is run only for the tokens whose logits are wanted. */
export function isOverVocabulary(name: string): boolean {
  return name === HEAD || name === 'logits';
}

export interface HeadSettings {
  /** Whether the matrix is `embed_tokens.weight` rather than `lm_head.weight`. */
  tiedHead: boolean;
  logitScale: number;
  /** The scaled logits become cap * tanh(logit / cap). */
  logitSoftcap: number | null;
}

/** Always these two, so that a patch may change the head in one phase alone. */
export function headStages(settings: HeadSettings, vocabSize: number): StageSpec[] {
  const weights = settings.tiedHead ? [EMBEDDINGS_WEIGHT] : [HEAD_WEIGHT, 'lm_head.bias'];
  const wiring = { layer: null, role: null, width: vocabSize, headDim: null };
  return [
    { ...wiring, name: HEAD, step: null, inputs: ['final_norm'], weights, operation: 'linear', settings: null },
    { ...wiring, name: 'logits', step: 'logits', inputs: [HEAD], weights: [], ...lastStep(settings) },
  ];
}

function lastStep({ logitScale: factor, logitSoftcap: cap }: HeadSettings): Computation {
  if (cap !== null) return { operation: 'softcap', settings: { cap, factor } };
  return factor === 1 ? { operation: 'copy', settings: null } : { operation: 'scale', settings: { factor } };
}

export function logitSettingsOf(stages: readonly StageOutline[]): Omit<HeadSettings, 'tiedHead'> {
  const last = stages.at(-1);
  return {
    logitScale: last?.operation === 'scale' || last?.operation === 'softcap' ? last.settings.factor : 1,
    logitSoftcap: last?.operation === 'softcap' ? last.settings.cap : null,
  };
}

export function hasTiedHead({ stages }: ModelSpec): boolean {
  return stages.findLast(({ name }) => name === HEAD)?.weights[0] === EMBEDDINGS_WEIGHT;
}

export function withHead(spec: ModelSpec, changes: Partial<HeadSettings>): ModelSpec {
  // A head that Transformers runs is its own affair.
  if (spec.stages[0].operation === 'module') return spec;
  const settings = { tiedHead: hasTiedHead(spec), ...logitSettingsOf(spec.stages), ...changes };
  const body = spec.stages.filter(({ name }) => !isOverVocabulary(name));
  return { ...spec, stages: [...body, ...headStages(settings, spec.vocabSize)] };
}
