import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { singlesAndGroups, suspectsOf } from './sites.ts';

const STATES = [
  { operation: 'convolution', key: 'convolution', name: 'convolution state' },
  { operation: 'delta_rule', key: 'recurrence', name: 'recurrent state' },
] as const;

export const stateLost: TensorCause = {
  id: 'state-lost',
  inRuntime:
    'The cache of the layers that have no keys and values (conv_states and recurrent_states in Transformers): ' +
    'cleared at each step, or updated in a copy.',
  fix: "Keep the state that each pass ends with, the prompt's too, and begin the next pass with it.",
  propose(site) {
    const states = STATES.filter(({ operation }) => suspectsOf(site, operation).length > 0);
    return singlesAndGroups(states).map((lost): TensorHypothesis => ({
      phases: ['decode'],
      patch: () => Object.fromEntries(lost.map(({ key }) => [key, { stateLost: true }])),
      subjects: lost.map(({ name }) => name),
      explain: (_, label) => `Each decode step begins with an empty ${label}.`,
    }));
  },
};
