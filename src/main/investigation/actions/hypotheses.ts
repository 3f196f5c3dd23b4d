import { FaultlineError } from '../../../core/errors.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { RunEvidence, Fact } from '../../../core/investigation/entries.ts';
import { requirePhase } from '../../../core/investigation/gates.ts';
import type { RankedHypothesis, Investigation } from '../../../core/investigation/investigation.ts';
import { changedSince, measure, requireLoop, usualRepetition, type ActionContext } from './evidence.ts';

export function requireHypothesis({ hypotheses }: Investigation, number: number): RankedHypothesis {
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
  const changed = await changedSince(context, investigation.lastRun, evidence);
  const ran: Fact = { type: 'ran', evidence, changed, hypothesis: number };

  // Its own probe predicts green, so the run settles it, provided that nothing else changed since the loop was red.
  const isOwnProbe = ownProbe !== undefined && !action.variation;
  const isTelling = evidence.verdict === 'green' || evidence.onSymptom;
  if (!isOwnProbe || !isTelling || status !== 'open' || !(await differsOnlyByVariation(context, evidence))) {
    return [ran];
  }
  const settled = evidence.verdict === 'green' ? 'confirmed' : 'refuted';
  return [ran, { type: 'judged', hypothesis: number, status: settled, runId: evidence.runId }];
}

async function differsOnlyByVariation(context: ActionContext, evidence: RunEvidence): Promise<boolean> {
  const { baseline } = context.investigation;
  if (!baseline) return false;
  const variables = Object.fromEntries(
    Object.entries(evidence.variables).filter(([name]) => name in baseline.variables),
  );
  return (await changedSince(context, baseline, { ...evidence, variables })).length === 0;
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
