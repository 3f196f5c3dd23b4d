import { FaultlineError } from '../../../core/errors.ts';
import { outputOf } from '../../../core/history/compare-runs.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { Evidence, Fact } from '../../../core/investigation/entries.ts';
import { requirePhase } from '../../../core/investigation/gates.ts';
import { entriesOf, flakeMeasure, plainRuns } from '../../../core/investigation/investigation.ts';
import { describeVariation } from '../../../core/investigation/loops/describe-loop.ts';
import {
  classifyFlake,
  PIN_LUCK,
  PIN_VARIABLES,
  pinEffect,
  repeatsNeeded,
  type PinVariable,
} from '../../../core/investigation/loops/failure-rate.ts';
import type { Loop } from '../../../core/investigation/loops/loop.ts';
import type { LoopResult } from '../../../core/investigation/loops/loop-result.ts';
import { errorLine, escapePattern, looksIrreversible, symptomPattern } from '../../../core/investigation/symptom.ts';
import { plainText } from '../../../core/investigation/tools/plain-text.ts';
import { findTraceback } from '../../../core/investigation/tools/traceback.ts';
import { runBisect } from '../bisect.ts';
import { usualPin } from '../loops/pins.ts';
import { parseLoop } from '../loops/run-loop.ts';
import { withSecretsByName } from '../loops/secrets.ts';
import { cutTargets, minimiseLoop, withFailingInput } from '../minimise.ts';
import {
  changedSince,
  measure,
  requireLoop,
  requireRepeatsAllowed,
  usualRepetition,
  type ActionContext,
} from './evidence.ts';

const FLAKE_RUNS = 40;
const MOST_PIN_GROWTH = 10;
/** For each trial of a flaky loop: how likely it may be that a part is kept only by luck. */
const TRIAL_RISK = 0.01;

/** A pattern for the line that says best what went wrong, where there is such a line. */
export function guessPattern(output: string): string | undefined {
  const pattern = symptomPattern(errorLine(output));
  return pattern && new RegExp(pattern, 'm').test(plainText(output)) ? pattern : undefined;
}

/** What a failure says by itself: its traceback, and whether it holds the stated symptom word for word. */
export function factsFromFailure(symptom: string, loop: Loop, evidence: Evidence, result: LoopResult): Fact[] {
  if (evidence.failures === 0) return [];
  const traceback = findTraceback(result.output);
  const isTied = evidence.onSymptom || Boolean(loop.symptom);
  const quotesSymptom = !isTied && symptom.trim() !== '' && result.output.includes(symptom.trim());
  return [
    ...(quotesSymptom ? [{ type: 'accepted' as const, pattern: escapePattern(symptom.trim()) }] : []),
    ...(traceback ? [{ type: 'traceback' as const, traceback }] : []),
  ];
}

export async function setLoop(context: ActionContext, action: ActionOf<'set-loop'>): Promise<Fact[]> {
  const loop = withSecretsByName(parseLoop(action.loop));
  const { investigation } = context;
  // A guess from the command's words, unless the user has overruled it.
  const isSettled = entriesOf(investigation, 'triaged').some(({ triage }) => triage.irreversible !== undefined);
  const irreversible = investigation.irreversible || (!isSettled && looksIrreversible(loop));
  const fresh = { ...context, investigation: { ...investigation, seenRed: false, irreversible } };
  const { evidence, run } = await measure(fresh, loop, { ...action.repetition, rate: true });
  return [
    ...(irreversible === investigation.irreversible ? [] : [{ type: 'triaged' as const, triage: { irreversible } }]),
    { type: 'loop', loop },
    { type: 'ran', evidence, changed: [] },
    ...factsFromFailure(investigation.symptom, loop, evidence, run),
  ];
}

export function accept({ history, investigation }: ActionContext): Fact[] {
  const { lastRun } = investigation;
  if (!lastRun || lastRun.failures === 0 || lastRun.variation) {
    throw new FaultlineError(
      'not-red',
      'The last run is not a failure of the plain loop, so there is none to accept. Run the loop first.',
    );
  }
  return [{ type: 'accepted', pattern: guessPattern(outputOf(history.requireRun(lastRun.runId))) }];
}

export async function run(context: ActionContext, { repetition, variation }: ActionOf<'run'>): Promise<Fact[]> {
  const { investigation } = context;
  const loop = requireLoop(investigation);
  const measured = await measure(context, loop, {
    ...(repetition?.runs ? {} : usualRepetition(investigation)),
    ...repetition,
    variation,
  });
  const { evidence } = measured;
  const ran: Fact = {
    type: 'ran',
    evidence,
    changed: await changedSince(investigation, investigation.lastRun, evidence),
  };
  return investigation.seenRed || variation
    ? [ran]
    : [ran, ...factsFromFailure(investigation.symptom, loop, evidence, measured.run)];
}

export async function flake(context: ActionContext, { repetition = {}, suite }: ActionOf<'flake'>): Promise<Fact[]> {
  const loop = requireLoop(context.investigation);
  const { runs = FLAKE_RUNS, parallel = 1, load = false } = repetition;
  const { evidence: alone, run: aloneRun } = await measure(context, loop, { runs, parallel, load, label: 'Alone' });
  const { folder, env, symptom, symptomNeedsFailure, timeoutSeconds } = loop;
  const suiteLoop =
    suite &&
    withSecretsByName(
      parseLoop({ kind: 'command', command: suite, folder, env, symptom, symptomNeedsFailure, timeoutSeconds }),
    );
  const inSuite = suiteLoop ? await measure(context, suiteLoop, { runs, parallel, load, label: 'In its suite' }) : null;
  const kind = classifyFlake(alone, inSuite?.evidence ?? null);
  const facts: Fact[] = [{ type: 'flake', alone, inSuite: inSuite?.evidence ?? null, kind, parallel, load }];
  const stated = context.investigation.symptom;
  // Only the suite shows an ordering flake, so it becomes the loop.
  if (kind === 'ordering' && suiteLoop && inSuite) {
    const { evidence } = inSuite;
    return [
      ...facts,
      { type: 'loop', loop: suiteLoop },
      { type: 'ran', evidence, changed: [] },
      ...factsFromFailure(stated, suiteLoop, evidence, inSuite.run),
    ];
  }
  return context.investigation.seenRed ? facts : [...facts, ...factsFromFailure(stated, loop, alone, aloneRun)];
}

export async function* pin(context: ActionContext, action: ActionOf<'pin'>): AsyncGenerator<Fact[]> {
  const { investigation } = context;
  const loop = requireLoop(investigation);
  const unpinned = flakeMeasure(investigation) ?? plainRuns(investigation).at(-1);
  if (!unpinned || unpinned.runs < 2 || unpinned.failures === 0) {
    throw new FaultlineError(
      'not-measured',
      'A pin is judged against the failure rate. Measure that first, by repeating the loop.',
    );
  }
  const isUsual = (name: string): name is PinVariable => PIN_VARIABLES.includes(name as PinVariable);
  const custom = action.variation && describeVariation(action.variation);
  for (const variable of action.variable || custom ? [action.variable || custom || ''] : PIN_VARIABLES) {
    const variation = custom ? action.variation : isUsual(variable) ? usualPin(variable, loop) : undefined;
    if (!variation)
      throw new FaultlineError(
        'bad-variation',
        `Say how to pin "${variable}", or name one of: ${PIN_VARIABLES.join(', ')}.`,
      );
    const repetition = {
      ...usualRepetition(investigation),
      runs: unpinned.runs,
      ...(variable === 'parallelism' && { parallel: 1 }),
    };
    const options = { ...repetition, variation, label: `With ${variable} pinned` };
    let { evidence } = await measure(context, loop, options);
    // So rare a failure could have stayed away by luck, and more runs settle that.
    if (evidence.failures === 0 && pinEffect(unpinned, evidence) === 'unsure') {
      const runs = Math.min(repeatsNeeded(unpinned, PIN_LUCK / 2), MOST_PIN_GROWTH * unpinned.runs);
      ({ evidence } = await measure(context, loop, { ...options, runs }));
    }
    // A pin that breaks the command in another way says nothing about the flake.
    const effect = evidence.failures > 0 && !evidence.onSymptom ? 'none' : pinEffect(unpinned, evidence);
    const facts: Fact[] = [{ type: 'pinned', variable, evidence, effect }];
    if (effect === 'stops' || effect === 'fixes') {
      const prediction = `With ${variable} pinned, every run gives the same verdict.`;
      facts.push({
        type: 'hypothesis',
        statement: `The failure depends on ${variable}.`,
        prediction,
        confirmedBy: evidence.runId,
      });
    }
    yield facts;
  }
}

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
  if (!evidence.onSymptom)
    throw new FaultlineError(
      'not-red',
      'The minimised loop did not fail again, so it is flaky. Measure its failure rate, then minimise again.',
    );
  return [{ type: 'minimised', ...minimised, evidence }];
}

export async function bisect(
  context: ActionContext,
  { range, runs, loop: given }: ActionOf<'bisect'>,
): Promise<Fact[]> {
  const { history, investigation, task } = context;
  requireRepeatsAllowed(context);
  const loop = given ?? (range.over === 'keys' ? investigation.originalLoop : null) ?? requireLoop(investigation);
  const result = await runBisect(history, loop, range, runs ?? (range.over === 'keys' ? trialRuns(context) : 1), task);
  const facts: Fact[] = [{ type: 'bisected', runId: result.runId, summary: result.summary }];
  const confirmed = { type: 'hypothesis' as const, confirmedBy: result.runId };
  if ('keys' in result) {
    const statement = `The failure comes from the config's ${result.keys.map(({ key }) => key).join(' and ')}.`;
    facts.push({ ...confirmed, statement, prediction: 'The working config fails once it has just these changes.' });
  } else if (result.firstBad && result.commit) {
    const { subject, files } = result.commit;
    const changed = files.slice(0, 5).join(', ') || 'its merge';
    const statement = `Commit ${result.firstBad.slice(0, 12)} (${subject}) brought it in, through ${changed}.`;
    facts.push({ ...confirmed, statement, prediction: 'The loop is green just before that commit, and red at it.' });
  }
  return facts;
}
