import { ATTENTION_PROJECTIONS } from '../settings/decoder.ts';
import type { Family } from './family.ts';
import { readQwen } from './qwen2.ts';

export const qwen3: Family = {
  name: 'qwen3',
  modelTypes: ['qwen3'],
  read: (config) => ({
    ...readQwen(config.withDefaults({ head_dim: 128 })),
    hasQkNorm: true,
    biased: config.flag('attention_bias', false) ? ATTENTION_PROJECTIONS : [],
  }),
  ggufPairsRows: false,
};
