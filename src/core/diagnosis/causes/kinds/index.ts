// Kinds of mistake, which are searched for on the graph where no listed cause fits.
import type { TensorCause } from '../../search/hypothesis.ts';
import { branchScaled } from './branch-scaled.ts';
import { inPlace } from './in-place.ts';
import { narrowType } from './narrow-type.ts';
import { sumTerms } from './sum-terms.ts';
import { valueLayout } from './value-layout.ts';
import { valuesUnwritten } from './values-unwritten.ts';
import { stageMoved, stageRepeated, stageSkipped, wrongInput } from './wiring.ts';

/** The simplest story first: where two fit equally well, the earlier is named. */
export const KINDS: readonly TensorCause[] = [
  stageMoved,
  stageRepeated,
  stageSkipped,
  wrongInput,
  branchScaled,
  inPlace,
  sumTerms,
  valueLayout,
  valuesUnwritten,
  narrowType,
];
