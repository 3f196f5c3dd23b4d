import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { weightsLabel, tensorOf } from './names.ts';
import { suspectedMatrices, transforming } from './sites.ts';

export const sharedExpert: TensorCause = {
  id: 'shared-expert',
  inRuntime: 'A graph written for a family that has routed experts only, or a loader that skips the shared one.',
  inFiles: 'n_shared_experts in the config; in GGUF, expert_shared_count and the tensors that end in _shexp.',
  fix: "Run the shared expert on every token, and add its output to the routed experts'.",
  propose(site) {
    const matrices = suspectedMatrices(site);
    // Where experts stand beside a plain FFN, that is the shared one.
    const names = site.layer?.router ? /\d\.(shared_expert\.)?down_proj\.weight$/ : null;
    const down = matrices.find(({ name }) => names?.test(name) && !name.includes('.experts.'));
    if (!down) return [];
    const module = tensorOf(down).replace(/\.down_proj$/, '');
    const lost: TensorHypothesis = {
      patch: () => transforming([down], { scale: 0 }),
      explain: () => `The shared expert (${module}) adds nothing: it is left out, or its weights are zero or misread.`,
    };
    const gate = matrices.find(({ name }) => name.endsWith('.shared_expert_gate.weight'));
    if (!gate) return [lost];
    // A gate of zeros lets half through.
    const ungated = { ...transforming([gate], { scale: 0 }).weights, ...transforming([down], { scale: 2 }).weights };
    const explain = (): string => `The shared expert is added whole, without the sigmoid of ${weightsLabel([gate])}.`;
    return [lost, { patch: () => ({ weights: ungated }), explain }];
  },
};
