import type { StepKind } from '../graph/steps.ts';
import { ATTENTION_NORMS, ATTENTION_STEPS } from './attention.ts';
import { FFN_STEPS } from './ffn.ts';
import { LAYER_NORMS, LAYER_STEPS } from './layer.ts';

/** The steps that blocks add to the common ones. */
export const BLOCK_STEPS: readonly StepKind[] = [ATTENTION_STEPS, LAYER_STEPS, FFN_STEPS].flatMap(Object.values);

/** The norms that a patch can name. */
export const BLOCK_NORMS: readonly string[] = [LAYER_NORMS, ATTENTION_NORMS].flat();
