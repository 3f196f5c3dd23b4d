import { RESIDUAL_ROLE } from '../../../model/graph/read-settings.ts';
import type { Stage } from '../../../reference/stages.ts';
import { formatSetting } from '../../../wording.ts';
import type { TensorHypothesis } from '../../search/hypothesis.ts';
import { defineKind, isSuspected, nameIn, stageNamed, valuesBefore, type KindForm, type GaugedSite } from './forms.ts';
import { valueLabel } from './words.ts';

/** Under this cosine with the error, a value is not what a sum has too much or too little of. */
const LEAST_COSINE = 0.6;
/** As many devices as an all-reduce is likely to span. */
const MOST_COPIES = 16;

export const branchScaled = defineKind(
  {
    id: 'branch-scaled',
    inRuntime:
      'An all-reduce over devices that each hold the whole result already, a kernel that adds the residual itself, ' +
      'or a factor from another family.',
    fix: 'Add each branch to the residual stream once, with the factor that the source has.',
  },
  async (site) => {
    const found: (KindForm | TensorHypothesis)[] = await wholeCopies(site);
    for (const sum of site.suspects.toReversed().filter(isSum)) {
      for (const term of valuesBefore(site, sum, sum.width)) found.push(...(await refitted(site, sum, term)));
    }
    return [...found, ...(await bothBranches(site))];
  },
);

function isSum({ operation, step }: Stage): boolean {
  return operation === 'sum' || (operation === 'module' && step === 'layer_output');
}

/** How many times `stage` holds `term` as it is. */
function factorOf(site: GaugedSite, term: Stage, stage: Stage): number {
  if (stage.name === term.name) return 1;
  if (stage.operation === 'module') return stage.inputs.includes(term.name) ? 1 : 0;
  if (stage.operation !== 'sum' || stage.layer !== site.suspects[0].layer) return 0;
  const [first, second] = stage.inputs.map((name) => factorOf(site, term, stageNamed(site, name)));
  return first + stage.settings.scale * second;
}

function timesLabel(factor: number): string {
  if (factor === 1) return 'once';
  return factor === 2 ? 'twice' : `${formatSetting(factor)} times`;
}

async function refitted(site: GaugedSite, sum: Stage, term: Stage): Promise<TensorHypothesis[]> {
  const right = factorOf(site, term, sum);
  const patch: TensorHypothesis['patch'] = (factor) => {
    const plus = { from: nameIn(site, term), factor: Number((factor - right).toPrecision(12)) };
    return { stages: { [nameIn(site, sum)]: { writes: { plus } } } };
  };
  const { cosine, multiple } = await site.gauge.effectOf(patch(right + 1));
  if (Math.abs(cosine) < LEAST_COSINE) return [];
  const [low, high] = [right + multiple / 2, right + 2 * multiple].sort((a, b) => a - b);
  const likely = [Math.round(right + multiple), right * Math.round(1 + multiple / right)].filter(Number.isFinite);
  const [label, name] = [valueLabel(site, term), nameIn(site, sum)];
  // Only a recording of the term itself shows that it was right until it was added.
  const doubt = isSuspected(site, term) ? ' It was not recorded, so the factor may be in its own weights.' : '';
  function explain(factor: number): string {
    if (factor === 0) return `The sum that gives ${name} leaves out ${label}.`;
    const should = right === 0 ? 'and should not hold it at all' : `rather than ${timesLabel(right)}`;
    return `The sum that gives ${name} holds ${label} ${timesLabel(factor)}, ${should}.${right === 0 ? '' : doubt}`;
  }
  return [{ isIndicated: true, parameter: { low, high, logarithmic: false, likely, correct: right }, patch, explain }];
}

/** A recorded branch that is a whole multiple of the right one. Any other factor is as likely a weight's scale. */
async function wholeCopies(site: GaugedSite): Promise<KindForm[]> {
  const { stage } = site;
  if (!/^(attention|ffn|routed|shared)_output$/.test(stage.step ?? '') || !isSuspected(site, stage)) return [];
  const times = (factor: number): KindForm['edits'] => ({ [nameIn(site, stage)]: { writes: { scale: { factor } } } });
  const factor = Math.round(1 + (await site.gauge.effectOf({ stages: times(2) })).multiple);
  if (factor < 2 || factor > MOST_COPIES) return [];
  const says = (label: string): string =>
    `The candidate's ${label} is ${factor} times the right one, as if ${factor} copies of it were added up.`;
  return [{ edits: times(factor), subjects: [valueLabel(site, stage)], says }];
}

/** Where the source has a factor of its own, this is `residual-scale`. */
async function bothBranches(site: GaugedSite): Promise<TensorHypothesis[]> {
  const sums = site.suspects.filter(({ role }) => role === RESIDUAL_ROLE);
  if (sums.length < 2 || site.layer?.residualScale !== 1) return [];
  const patch: TensorHypothesis['patch'] = (residualScale) => ({ residualScale });
  if (Math.abs((await site.gauge.effectOf(patch(1.1))).cosine) < LEAST_COSINE) return [];
  return [
    {
      parameter: { low: 1 / MOST_COPIES, high: MOST_COPIES, logarithmic: true, likely: [2], correct: 1 },
      patch,
      explain: (factor) => `Each branch is added to the residual stream ${timesLabel(factor)}, rather than once.`,
    },
  ];
}
