// What llama.cpp's converter does to a weight's values. Reading a GGUF undoes it, and writing one does it.
import { familyNamed } from '../families/index.ts';
import type { ModelSpec } from '../spec.ts';
import { splitWeightName } from './tensor-names.ts';

export interface Conventions {
  /** The size of a head, where the outputs are in adjacent-pair order. */
  pairedHeadDim: number | null;
  /** What the file has added to each value. */
  addedOffset: number;
}

export function ggufConventions(weightName: string, spec: ModelSpec): Conventions {
  const { module, kind } = splitWeightName(weightName);
  const isPaired = (module === 'q_proj' || module === 'k_proj') && familyNamed(spec.family).ggufPairsRows;
  const isNormWeight = module.endsWith('_norm') && kind === 'weight';
  return {
    pairedHeadDim: isPaired ? spec.headDim : null,
    addedOffset: isNormWeight ? (spec.finalNorm?.weightOffset ?? 0) : 0,
  };
}
