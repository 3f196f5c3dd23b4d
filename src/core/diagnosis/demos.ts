import type { ModelPatch } from '../model/patch/schema.ts';
import type { DiagnosisRequest } from './result.ts';
import { DEMO_SERVER } from './server/address.ts';

export interface Demo {
  id: string;
  title: string;
  description: string;
  request: DiagnosisRequest;
}

const PROMPT = 'Ada has a green owl. On day 12 they met Kai at the bridge. The owl was';

function demo(id: string, title: string, description: string, model: ModelPatch): Demo {
  const request = { candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig: { model } };
  return { id, title, description, request };
}

/** The demo model with a fault planted by a runtime patch. The first is the one behind "Try the demo". */
export const DEMOS: readonly Demo[] = [
  demo('rope-theta', 'A lost RoPE base', 'The conversion fell back to a default of 10,000.', {
    rope: { theta: 10_000 },
  }),
  demo('bos-doubled', 'BOS added twice', 'The template and the tokenizer each add one.', {
    tokenizer: { bos: 'twice' },
  }),
  demo('transposed', 'One matrix transposed', 'A square matrix passes every shape check either way round.', {
    weights: { 'layers.1.o_proj.weight': { transpose: true } },
  }),
  demo('kv-cache', 'A cache one step behind', 'Prefill is right, but each decode step misses its own key.', {
    decode: { attention: { lookahead: -1 } },
  }),
  demo('two-faults', 'Two faults at once', 'A wrong epsilon hides a wrong activation further down.', {
    norms: { all: { epsilon: 1e-6 } },
    layers: { 2: { ffn: { activation: 'gelu' } } },
  }),
  {
    id: 'server',
    title: 'A server with RoPE scaled',
    description: 'Only its answers can be seen, as with a real one. This server runs inside Faultline.',
    request: {
      candidate: DEMO_SERVER,
      reference: 'demo',
      runtimeConfig: { model: { rope: { scaling: { type: 'linear', factor: 2 } } } },
    },
  },
];
