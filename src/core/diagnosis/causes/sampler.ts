import { isGreedy } from '../../runtime/sampling.ts';
import { likeliestTemperature, shortfall, type SamplingCause } from '../sampling/sampling-cause.ts';
import { formatSetting } from '../../wording.ts';

export const sampler: SamplingCause = {
  id: 'sampler',
  inRuntime:
    'The sampler: a default temperature that overrides 0, top-k or top-p left out, an argmax over part of the ' +
    'vocabulary, or logits read back from the wrong row.',
  fix: 'Take the argmax of the last row at temperature 0, and apply top-k and top-p before drawing.',
  propose(site) {
    const { wrong, choices, claimed, ownLogits, spell } = site;
    const [{ logits, token, index }] = wrong;
    if (token >= logits.length) return null;
    const rank = logits.reduce((count, logit) => count + Number(logit > logits[token]), 1);
    const claim = isGreedy(claimed)
      ? 'greedy decoding'
      : `temperature ${formatSetting(claimed.temperature)}, top-k ${claimed.topK} and top-p ${formatSetting(claimed.topP)}`;
    const sampling = { temperature: likeliestTemperature(site).temperature, topK: 0, topP: 1 };
    const isPossible = choices.every((choice) => shortfall(choice, { ...claimed, ...sampling }) <= 0);
    const found = `Token ${index}, ${spell(token)}, ranks ${formatSetting(rank)} in the logits, which ${claim} cannot choose.`;
    const like = `The ${choices.length} choices are likeliest at temperature ${formatSetting(sampling.temperature)}.`;
    return { confirmed: ownLogits && isPossible, explanation: `${found} ${like}`, patch: { inference: { sampling } } };
  },
};
