// The mistakes of a router, from its logits to each expert's weight.
import { integers } from '../../compute/arrays.ts';
import { count, formatSetting } from '../../wording.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { configKey, weightsLabel } from './names.ts';
import { suspectedRouter, transforming } from './sites.ts';

export const routerNormalization: TensorCause = {
  id: 'router-normalization',
  inRuntime: 'The step after top-k, which some families have and others lack, or the default of its switch.',
  inFiles: 'norm_topk_prob in the config, or the GGUF key expert_weights_norm.',
  fix: "Divide the chosen experts' scores by their sum exactly where the source does.",
  propose(site) {
    const correct = suspectedRouter(site)?.settings.normalize;
    if (correct === undefined) return [];
    const [done, wanted] = correct ? ['are not', 'normalizes them'] : ['are', 'leaves them as they are'];
    const says = `the source ${wanted}${configKey(site, 'router.normalize')}`;
    return [
      {
        patch: () => ({ router: { normalize: !correct } }),
        explain: () => `The chosen experts' weights ${done} divided by their sum; ${says}.`,
      },
    ];
  },
};

export const routerScale: TensorCause = {
  id: 'router-scale',
  inRuntime:
    "The factor on the routed experts' weights, which comes after any normalization and spares a shared expert.",
  inFiles: 'routed_scaling_factor in the config, or the GGUF key expert_weights_scale.',
  fix: "Multiply the routed experts' weights by the source's factor, once.",
  propose(site) {
    const router = suspectedRouter(site);
    // Where the source has no such factor, only the router's own output tells it from any other scale.
    if (!router || (router.settings.scale === 1 && site.stage.name !== router.name)) return [];
    const correct = router.settings.scale;
    const says = `the source says ${formatSetting(correct)}${configKey(site, 'router.scale')}`;
    return [
      {
        parameter: {
          low: correct / 32,
          high: correct * 32,
          logarithmic: true,
          likely: [1, correct ** 2, 1 / correct],
          correct,
        },
        patch: (scale) => ({ router: { scale } }),
        decoy: () => ({ router: { scale: 0 } }),
        subjects: ['the routed experts'],
        explain: (scale) => `The chosen experts' weights are multiplied by ${formatSetting(scale)}; ${says}.`,
      },
    ];
  },
};

export const routerScoring: TensorCause = {
  id: 'router-scoring',
  inRuntime: "The router's gating function, which often falls back to softmax.",
  inFiles: 'scoring_func in the config, or the GGUF key expert_gating_func, without which llama.cpp takes softmax.',
  fix: "Score the router's logits with the source's function.",
  propose(site) {
    const correct = suspectedRouter(site)?.settings.scoring;
    if (!correct) return [];
    const scoring = correct === 'softmax' ? 'sigmoid' : 'softmax';
    const says = `the source says ${correct}${configKey(site, 'router.scoring')}`;
    return [
      {
        patch: () => ({ router: { scoring } }),
        explain: () => `The router scores the experts by ${scoring}; ${says}.`,
      },
    ];
  },
};

export const routerTopK: TensorCause = {
  id: 'router-top-k',
  inRuntime: 'A constant in the router, a default that the loader falls back to, or a flag that overrides it.',
  inFiles: 'num_experts_per_tok in the config, or the GGUF key expert_used_count.',
  fix: 'Give each token as many experts as the source does.',
  propose(site) {
    const router = suspectedRouter(site);
    if (!router) return [];
    const correct = router.settings.topK;
    const sizes = [correct - 1, correct + 1, ...(site.isCheap ? [...integers(1, 16), router.width] : [1, 2, 4, 6, 8])];
    const says = `the source says ${correct}${configKey(site, 'router.topK')}`;
    return [
      {
        parameter: { choices: sizes.filter((size) => size > 0 && size !== correct && size <= router.width) },
        patch: (topK) => ({ router: { topK } }),
        explain: (topK) => `Each token gets ${count(topK, 'expert')}; ${says}.`,
      },
    ];
  },
};

export const routerGroups: TensorCause = {
  id: 'router-groups',
  inRuntime: 'A router written for a family without groups, which takes the best experts of all.',
  inFiles: 'n_group and topk_group in the config, or the GGUF keys expert_group_count and expert_group_used_count.',
  fix: 'Rank the groups by their two best experts, and choose only within the best groups.',
  propose(site) {
    const { groups = 1, topGroups = 1 } = suspectedRouter(site)?.settings ?? {};
    if (topGroups >= groups) return [];
    const [kept, all] = [configKey(site, 'router.topGroups'), configKey(site, 'router.groups')];
    const says = `the source keeps to the best ${topGroups}${kept} of ${groups} groups${all}`;
    const ignored: TensorHypothesis = {
      patch: () => ({ router: { topGroups: groups } }),
      explain: () => `The router ignores the groups, and chooses among all experts; ${says}.`,
    };
    const miscounted: TensorHypothesis = {
      parameter: { choices: integers(1, groups - 1).filter((other) => other !== topGroups) },
      patch: (other) => ({ router: { topGroups: other } }),
      explain: (other) => `The router chooses within ${count(other, 'group')}; ${says}.`,
    };
    return [ignored, miscounted];
  },
};

export const routerBias: TensorCause = {
  id: 'router-bias',
  inRuntime: 'A loader that skips e_score_correction_bias, which is a buffer and has no .bias in its name.',
  inFiles: 'A converter that drops e_score_correction_bias, which GGUF calls exp_probs_b.',
  fix: 'Add the bias to the scores to choose the experts, and weigh them by the scores without it.',
  propose(site) {
    const biases = suspectedRouter(site)?.weights.filter(({ name }) => name.endsWith('.bias')) ?? [];
    return biases.map((bias) => ({
      patch: () => transforming([bias], { drop: true }),
      explain: () => `The experts are chosen without the selection bias, ${weightsLabel([bias])}.`,
    }));
  },
};
