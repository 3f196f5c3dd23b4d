import { integers } from '../../compute/arrays.ts';
import { isGreedy } from '../../runtime/sampling.ts';
import { formatSetting } from '../../wording.ts';
import { likeliestTemperature, shortfall, type SamplingCause } from '../sampling/sampling-cause.ts';

const HUNDREDTHS = [...integers(50, 300), ...integers(310, 2000, 10)];
const LARGEST_PENALTY = 1000;
/** Those that runtimes default to, the commonest first. */
export const DEFAULT_PENALTIES = [1.1, 1.3, 1.05, 1.2, 1.15];
/** After the defaults, steps of 0.01 to 3, then wider ones. */
const PENALTIES = [1, ...DEFAULT_PENALTIES, ...HUNDREDTHS.map((hundredths) => hundredths / 100), 50, LARGEST_PENALTY];
/** A penalty is confirmed only where plain sampling would give these very tokens less often than this. */
const COINCIDENCE = 0.05;

export const repetitionPenalty: SamplingCause = {
  id: 'repetition-penalty',
  inRuntime:
    "The sampler's defaults. Several runtimes apply 1.1 unasked, even to greedy decoding; generation_config.json " +
    'may set one too.',
  fix: 'Set the repetition penalty explicitly; 1 turns it off.',
  propose(site) {
    const { choices, claimed } = site;
    if (!isGreedy(claimed)) return null;
    const fitting = PENALTIES.filter((penalty) =>
      choices.every((choice) => shortfall(choice, { ...claimed, repetitionPenalty: penalty }) <= 0),
    );
    if (fitting.length === 0) return null;
    const applied = fitting[0] === 1 ? 'no repetition penalty' : `a repetition penalty of ${spanOf(fitting)}`;
    return {
      confirmed: fitting[0] === 1 || likeliestTemperature(site).likelihood < COINCIDENCE,
      explanation:
        `All ${choices.length} sampled tokens are the greedy ones under ${applied}; the runtime claims ` +
        `${formatSetting(claimed.repetitionPenalty)}.`,
      patch: { inference: { sampling: { repetitionPenalty: fitting[0] } } },
    };
  },
};

function spanOf(penalties: number[]): string {
  const [least, most] = [Math.min(...penalties), Math.max(...penalties)];
  if (least === most) return formatSetting(least);
  return `${formatSetting(least)} ${most === LARGEST_PENALTY ? 'or more' : `to ${formatSetting(most)}`}`;
}
