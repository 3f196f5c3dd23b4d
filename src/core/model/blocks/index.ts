import type { StepKind } from '../graph/steps.ts';
import { ATTENTION_NORMS, ATTENTION_STEPS } from './attention.ts';
import { DELTA_RULE_NORMS, DELTA_RULE_STEPS } from './delta-rule.ts';
import { EXPERT_STEPS } from './experts.ts';
import { FFN_STEPS } from './ffn.ts';
import { LATENT_NORMS, LATENT_STEPS } from './latent-attention.ts';
import { LAYER_EMBEDDING_NORMS, LAYER_EMBEDDING_STEPS } from './layer-embeddings.ts';
import { LAYER_NORMS, RESIDUAL_STEPS } from './layer.ts';
import { CONVOLUTION_STEPS } from './short-convolution.ts';
import { SIDE_EXPERT_NORMS } from './side-experts.ts';

/** The steps that blocks add to the common ones. */
export const BLOCK_STEPS: readonly StepKind[] = [
  LATENT_STEPS,
  ATTENTION_STEPS,
  CONVOLUTION_STEPS,
  DELTA_RULE_STEPS,
  FFN_STEPS,
  EXPERT_STEPS,
  RESIDUAL_STEPS,
  LAYER_EMBEDDING_STEPS,
].flatMap(Object.values);

/** The norms that a patch can name. */
export const BLOCK_NORMS: readonly string[] = [
  LAYER_NORMS,
  ATTENTION_NORMS,
  LATENT_NORMS,
  DELTA_RULE_NORMS,
  LAYER_EMBEDDING_NORMS,
  SIDE_EXPERT_NORMS,
].flat();
