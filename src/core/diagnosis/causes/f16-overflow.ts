import { peakOf } from '../../compute/arrays.ts';
import { F16_MAX } from '../../compute/floats.ts';
import { localName } from '../../model/graph/local-names.ts';
import type { Stage } from '../../reference/stages.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention, normGroups } from './sites.ts';

export const f16Overflow: TensorCause = {
  id: 'f16-overflow',
  inRuntime: 'The activation type. Models trained in BF16, Gemma above all, hold values that F16 cannot.',
  fix: 'Compute this stage and the residual stream in F32 or BF16.',
  async propose(site) {
    const span = await site.spanValues(({ stage, inputs, output }) => ({
      stage,
      inputs: inputs.map(peakOf),
      output: peakOf(output),
    }));
    return [...inValues(span), ...inOperands(span), ...inSquares(site, span), ...inScores(site, span)];
  },
};

/** The largest magnitudes that a stage reads and gives. */
interface Peaks {
  stage: Stage;
  inputs: number[];
  output: number;
}

const LIMIT = `F16 ends at ${formatSetting(F16_MAX)}`;

function inValues(span: Peaks[]): TensorHypothesis[] {
  const overflowing = span.find(({ output }) => output > 0.99 * F16_MAX);
  if (!overflowing) return [];
  const reach = `${overflowing.stage.name} reaches ${formatSetting(Math.round(overflowing.output))}`;
  return [
    {
      phases: ['both'],
      patch: () => ({ precision: { activations: 'f16' } }),
      explain: () => `${reach}, and ${LIMIT}.`,
    },
  ];
}

/** A runtime that keeps its values in F32 may still cast one to F16, to multiply it by an F16 matrix. */
function inOperands(span: Peaks[]): TensorHypothesis[] {
  return span.flatMap(({ stage, inputs }): TensorHypothesis[] => {
    const peak = stage.operation === 'linear' ? inputs[0] : 0;
    if (!(peak > F16_MAX)) return [];
    const [operand] = stage.inputs;
    const reads = { [localName(operand, stage.layer)]: { round: { type: 'F16' as const } } };
    const reach = `${operand} reaches ${formatSetting(Math.round(peak))}`;
    return [
      {
        phases: ['both'],
        patch: () => ({ stages: { [localName(stage.name, stage.layer)]: { reads } } }),
        explain: () => `${reach}, and the product that follows takes it in F16. ${LIMIT}.`,
      },
    ];
  });
}

/** A norm's squares overflow long before its input does. */
function inSquares(site: Site, span: Peaks[]): TensorHypothesis[] {
  const inputs = span.filter(({ stage }) => stage.operation === 'norm').map(({ inputs: [input] }) => input);
  const peak = Math.max(0, ...inputs);
  if (peak ** 2 * site.reference.hiddenSize < F16_MAX) return [];
  return normGroups(site).flatMap(({ subjects, patch }) =>
    (['each', 'sum'] as const).map((squaresInF16): TensorHypothesis => ({
      subjects,
      patch: () => patch({ squaresInF16 }),
      explain: (_, label) =>
        `In ${label}, ${squaresInF16 === 'each' ? 'the square' : 'the sum of squares'} of values up to ` +
        `${formatSetting(peak)} overflows, so whole rows become zero: ${LIMIT}.`,
    })),
  );
}

function inScores(site: Site, span: Peaks[]): TensorHypothesis[] {
  const products = span.filter(({ stage }) => stage.operation === 'attention').map(({ inputs: [q, k] }) => q * k);
  const attention = suspectedAttention(site);
  if (!attention || Math.max(...products) * attention.headDim < F16_MAX) return [];
  return (['visible', 'all'] as const).map((scoresInF16) => ({
    patch: () => ({ attention: { scoresInF16 } }),
    explain: () => `Query-key products overflow before they are scaled: ${LIMIT}.`,
  }));
}
