import { FaultlineError } from '../../../core/errors.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { Fact } from '../../../core/investigation/entries.ts';
import { requirePhase } from '../../../core/investigation/gates.ts';
import { flakeMeasure } from '../../../core/investigation/investigation.ts';
import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';
import { repeatsNeeded } from '../../../core/investigation/loops/failure-rate.ts';
import type { Loop } from '../../../core/investigation/loops/loop.ts';
import { runBisect } from '../bisect.ts';
import { cutTargets, minimiseLoop, withFailingInput } from '../minimise.ts';
import { measure, requireLoop, requireRepeatsAllowed, usualRepetition, type ActionContext } from './evidence.ts';

/** For each trial of a flaky loop: how likely it may be that a part is kept only by luck. */
const TRIAL_RISK = 0.01;

function trialRuns({ investigation }: ActionContext): number {
  const flaky = flakeMeasure(investigation);
  return flaky ? repeatsNeeded(flaky, TRIAL_RISK) : 1;
}

export async function minimise(context: ActionContext, action: ActionOf<'minimise'>): Promise<Fact[]> {
  const { history, investigation, task } = context;
  requirePhase(investigation, 'minimise');
  requireRepeatsAllowed(context);
  const loop = withFailingInput(requireLoop(investigation), history.getRun(investigation.baseline?.runId ?? ''));
  const target = action.target ?? cutTargets(loop)[0];
  if (!target) {
    throw new FaultlineError(
      'nothing-to-cut',
      "The loop's command names no prompt, patch or input file. Name a file to cut, or pass this gate over.",
    );
  }
  const minimised = await minimiseLoop(history, loop, target, trialRuns(context), task);
  const { evidence } = await measure(context, minimised.loop, {
    ...usualRepetition(investigation),
    label: 'Minimised',
  });
  if (!evidence.onSymptom) {
    throw new FaultlineError(
      'not-red',
      'The minimised loop did not fail again, so it is flaky. Measure its failure rate, then minimise again.',
    );
  }
  return [{ type: 'minimised', ...minimised, evidence }];
}

/** Another command can confirm a hypothesis only by the investigation's own symptom. */
function withSymptomOf(own: Loop | null, given: Loop): Loop {
  if (given.symptom || !own?.symptom || given.kind !== own.kind) return given;
  const failingTest = describeLoop(given) === describeLoop(own) ? own.failingTest : undefined;
  return { ...given, symptom: own.symptom, failingTest, symptomNeedsFailure: own.symptomNeedsFailure };
}

export async function bisect(
  context: ActionContext,
  { range, runs, loop: given }: ActionOf<'bisect'>,
): Promise<Fact[]> {
  const { history, investigation, task } = context;
  requireRepeatsAllowed(context);
  const isOverKeys = range.over === 'keys';
  // A minimised loop may no longer name the failing config.
  const loop = given
    ? withSymptomOf(investigation.loop, given)
    : ((isOverKeys ? investigation.originalLoop : null) ?? requireLoop(investigation));
  // A search over commits measures the failure rate itself.
  const result = await runBisect(history, loop, range, runs ?? (isOverKeys ? trialRuns(context) : 1), task);
  const facts: Fact[] = [{ type: 'bisected', runId: result.runId, summary: result.summary, over: range.over }];
  const confirmed = { type: 'hypothesis' as const, confirmedBy: result.runId };
  if ('keys' in result) {
    const statement = `The failure comes from the config's ${result.keys.map(({ key }) => key).join(' and ')}.`;
    facts.push({ ...confirmed, statement, prediction: 'The working config fails once it has just these changes.' });
  } else if (result.firstBad && result.commit && result.firstBad !== result.testCommit) {
    const { subject, files } = result.commit;
    const changed = files.slice(0, 5).join(', ') || 'its merge';
    const statement = `Commit ${result.firstBad.slice(0, 12)} (${subject}) brought it in, through ${changed}.`;
    facts.push({ ...confirmed, statement, prediction: 'The loop is green just before that commit, and red at it.' });
  }
  return facts;
}
