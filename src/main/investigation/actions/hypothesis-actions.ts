import { FaultlineError } from '../../../core/errors.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { Fact } from '../../../core/investigation/entries.ts';
import { requirePhase } from '../../../core/investigation/gates.ts';
import type { Hypothesis, Investigation } from '../../../core/investigation/investigation.ts';
import { changedSince, measure, requireLoop, usualRepetition, type ActionContext } from './evidence.ts';

export function requireHypothesis({ hypotheses }: Investigation, number: number): Hypothesis {
  const hypothesis = hypotheses.find((each) => each.number === number);
  if (hypothesis) return hypothesis;
  throw new FaultlineError(
    'no-such-hypothesis',
    `There is no hypothesis ${number}; the investigation has ${hypotheses.length}.`,
  );
}

export async function probe(context: ActionContext, action: ActionOf<'probe'>): Promise<Fact[]> {
  const { investigation } = context;
  requirePhase(investigation, 'probe');
  const { number, probe: ownProbe, status } = requireHypothesis(investigation, action.hypothesis);
  const options = {
    ...usualRepetition(investigation),
    variation: action.variation ?? ownProbe,
    label: `Probe of hypothesis ${number}`,
  };
  const { evidence } = await measure(context, requireLoop(investigation), options);
  const facts: Fact[] = [
    {
      type: 'ran',
      evidence,
      changed: await changedSince(investigation, investigation.lastRun, evidence),
      hypothesis: number,
    },
  ];

  // Its own probe predicts green, so the run settles it, provided that nothing else changed since the loop was red.
  if (!ownProbe || action.variation || status !== 'open' || !investigation.baseline) return facts;
  const unvaried = Object.fromEntries(
    Object.entries(evidence.variables).filter(([name]) => name in (investigation.baseline?.variables ?? {})),
  );
  const isClean =
    (await changedSince(investigation, investigation.baseline, { ...evidence, variables: unvaried })).length === 0;
  const verdict = evidence.verdict === 'green' ? 'confirmed' : evidence.onSymptom ? 'refuted' : null;
  return isClean && verdict
    ? [...facts, { type: 'judged', hypothesis: number, status: verdict, runId: evidence.runId }]
    : facts;
}

export function judge({ history, investigation }: ActionContext, action: ActionOf<'judge'>): Fact[] {
  requirePhase(investigation, 'probe');
  const hypothesis = requireHypothesis(investigation, action.hypothesis);
  const runId = action.runId ? history.requireRun(action.runId).id : hypothesis.runIds.at(-1);
  if (runId) return [{ type: 'judged', hypothesis: hypothesis.number, status: action.status, runId }];
  throw new FaultlineError(
    'no-evidence',
    `Hypothesis ${hypothesis.number} has no recorded run to be judged by. Probe it first.`,
  );
}
