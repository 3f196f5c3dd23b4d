import { FFN_ROLE } from '../../model/graph/read-settings.ts';
import { ACTIVATIONS, type Activation } from '../../model/graph/settings.ts';
import type { TensorCause } from '../search/hypothesis.ts';

const NAMES: Record<Activation, string> = {
  silu: 'SiLU',
  gelu: 'the exact GELU',
  gelu_tanh: "GELU's tanh form",
  quick_gelu: "GELU's sigmoid form",
  relu: 'ReLU',
  relu2: 'the square of ReLU',
};

export const activation: TensorCause = {
  id: 'activation',
  inRuntime:
    'The mapping from hidden_act or hidden_activation to a kernel. Unknown names often fall back to SiLU, and ' +
    '"gelu" names two functions.',
  inFiles: 'hidden_act in the config, or ffn.activation in an RDRR manifest.',
  fix: "Use the source's activation, in the same form.",
  propose(site) {
    const correct =
      site.suspects.some(({ role }) => role === FFN_ROLE || role === 'experts') &&
      (site.layer?.ffn?.activation as Activation);
    if (!correct) return [];
    return ACTIVATIONS.filter((other) => other !== correct).map((other) => ({
      patch: () => ({ ffn: { activation: other } }),
      explain: () => `The FFN uses ${NAMES[other]}; the source says ${NAMES[correct]}.`,
    }));
  },
};
