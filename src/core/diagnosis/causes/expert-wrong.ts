import { matricesOfExpert } from '../../model/weight.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedExperts, weightsOfExpert, type SuspectedExpert } from './expert-suspects.ts';
import { weightsLabel } from './names.ts';
import { exchanging, pairUp, patternOfOneExpert, transforming, using } from './sites.ts';

export const expertWrong: TensorCause = {
  id: 'expert-wrong',
  inRuntime: "That expert's offset in the stack, its own quantization scale, or the code that pages it in.",
  inFiles: "That expert's tensors, or its scale where experts are quantized one by one.",
  fix: "Compare that expert's matrices, as the runtime holds them, with the source's.",
  async propose(site) {
    const suspects = await suspectedExperts(site);
    // A fit takes dozens of replays, so only the likeliest suspect gets one.
    return [...suspects.flatMap(misloaded), ...suspects.slice(0, 1).map(scaled)];
  },
};

function misloaded({ stage, expert, standIns }: SuspectedExpert): TensorHypothesis[] {
  const { gate, up, down } = matricesOfExpert(stage.weights, expert);
  const silent: TensorHypothesis = {
    patch: () => transforming(down, { scale: 0 }, patternOfOneExpert),
    explain: () => `Expert ${expert} adds nothing: it is skipped, or its weights are zero or misread.`,
  };
  const replaced = standIns.map((other): TensorHypothesis => {
    const pairs = pairUp(weightsOfExpert(stage, expert), weightsOfExpert(stage, other));
    return {
      patch: () => using(pairs, patternOfOneExpert),
      explain: () => `Expert ${expert} is computed with the weights of expert ${other}.`,
    };
  });
  const swap = exchanging(pairUp(gate, up), patternOfOneExpert);
  const swapped: TensorHypothesis = {
    patch: () => swap,
    undo: () => swap,
    explain: () => `In expert ${expert} alone, ${weightsLabel([gate[0], up[0]])} are swapped.`,
  };
  const transposed = [gate, up, down].map(([matrix]): TensorHypothesis => ({
    patch: () => transforming([matrix], { transpose: true }, patternOfOneExpert),
    undo: () => transforming([matrix], { transpose: 'inverse' }, patternOfOneExpert),
    explain: () => `In expert ${expert} alone, ${weightsLabel([matrix])} is used transposed.`,
  }));
  return [silent, ...replaced, swapped, ...transposed];
}

/** Nothing in a trace says which of its matrices holds the factor, so the explanation names none. */
function scaled({ stage, expert }: SuspectedExpert): TensorHypothesis {
  const { down } = matricesOfExpert(stage.weights, expert);
  return {
    isIndicated: true,
    parameter: { low: 1 / 16, high: 16, logarithmic: true, correct: 1 },
    patch: (scale) => transforming(down, { scale }, patternOfOneExpert),
    explain: (scale) => `The output of expert ${expert} is ${formatSetting(scale)} times what it should be.`,
  };
}
