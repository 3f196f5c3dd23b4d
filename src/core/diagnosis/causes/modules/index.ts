// The causes that can be tried where nothing is known of a stage but its weights and the config.
import type { TensorCause } from '../../search/hypothesis.ts';
import { adapterMissing, adapterScale } from '../adapter.ts';
import { quantPacking } from '../quant-layout.ts';
import { CONFIG_CAUSES } from './config-keys.ts';
import { paddingMask, pooling, tokenTypes } from './encoders.ts';
import { overflowInModule } from './overflow.ts';
import { WEIGHT_CAUSES } from './weights.ts';

export const MODULE_CAUSES: readonly TensorCause[] = [
  adapterMissing,
  adapterScale,
  pooling,
  tokenTypes,
  // From a vector alone, each trial runs the whole model, and the search's budget lasts for only the first few fits.
  paddingMask,
  ...CONFIG_CAUSES,
  quantPacking,
  ...WEIGHT_CAUSES,
  overflowInModule,
];
