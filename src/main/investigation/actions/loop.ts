import { FaultlineError } from '../../../core/errors.ts';
import { outputOf } from '../../../core/history/run-contents.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import { TITLE_LENGTH, type RunEvidence, type Fact } from '../../../core/investigation/entries.ts';
import { entriesOf, type Investigation } from '../../../core/investigation/investigation.ts';
import type { Loop } from '../../../core/investigation/loops/loop.ts';
import type { LoopResult } from '../../../core/investigation/loops/loop-result.ts';
import {
  guessPatterns,
  looksIrreversible,
  patternsOfSymptom,
  symptomLine,
} from '../../../core/investigation/symptom.ts';
import { shorten } from '../../../core/plain-text.ts';
import { findTraceback } from '../../../core/investigation/tools/traceback.ts';
import { searchWithin } from '../../process/pattern-watch.ts';
import { parseLoop } from '../loops/run-loop.ts';
import { withSecretsByName } from '../loops/secrets.ts';
import { changedSince, measure, requireLoop, usualRepetition, type ActionContext } from './evidence.ts';
import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';

function acceptance(symptom: string, output: string): Fact[] {
  const patterns = patternsOfSymptom(symptom, output);
  return patterns ? [{ type: 'accepted', ...patterns }] : [];
}

export function describeFailure(loop: Loop, output: string): string {
  return searchWithin(loop.symptom ?? '', () => symptomLine(loop, output));
}

/** What a failure says by itself: whether it is the bug, and its traceback. */
export function factsFromFailure(symptom: string, loop: Loop, evidence: RunEvidence, result: LoopResult): Fact[] {
  if (evidence.failures === 0) return [];
  const traceback = findTraceback(result.output);
  const isTied = evidence.onSymptom || Boolean(loop.symptom);
  return [
    ...(isTied ? [] : acceptance(symptom.trim(), result.output)),
    ...(traceback ? [{ type: 'traceback' as const, traceback }] : []),
  ];
}

/** An investigation that opened on a green run has no symptom, and takes it from its first failure. */
export function firstSymptom(investigation: Investigation, loop: Loop, result: LoopResult): Fact[] {
  if (investigation.symptom.trim() !== '' || result.failures === 0) return [];
  const symptom = describeFailure(loop, result.output);
  const isUntitled =
    investigation.loop !== null && investigation.title === shorten(describeLoop(investigation.loop), TITLE_LENGTH);
  return [{ type: 'triaged', triage: isUntitled ? { symptom, title: shorten(symptom, TITLE_LENGTH) } : { symptom } }];
}

/** A new loop, with its first run. */
export function factsOfNewLoop(symptom: string, loop: Loop, evidence: RunEvidence, result: LoopResult): Fact[] {
  return [
    { type: 'loop', loop },
    { type: 'ran', evidence, changed: [] },
    ...factsFromFailure(symptom, loop, evidence, result),
  ];
}

export async function setLoop(context: ActionContext, action: ActionOf<'set-loop'>): Promise<Fact[]> {
  const loop = withSecretsByName(parseLoop(action.loop));
  const { investigation } = context;
  // A guess from the command's words, unless the user has overruled it.
  const isSettled = entriesOf(investigation, 'triaged').some(({ triage }) => triage.irreversible !== undefined);
  const irreversible = investigation.irreversible || (!isSettled && looksIrreversible(loop));
  const fresh = { ...context, investigation: { ...investigation, seenRed: false, irreversible } };
  const wordsOnly = (each: Loop): string => describeLoop(context.history.redactor().value({ ...each, env: undefined }));
  const isNew = !entriesOf(investigation, 'loop').some((earlier) => wordsOnly(earlier.loop) === wordsOnly(loop));
  const { evidence, run } = await measure(fresh, loop, { ...action.repetition, rate: true, isNew });
  const facts = [
    ...firstSymptom(investigation, loop, run),
    ...factsOfNewLoop(investigation.symptom, loop, evidence, run),
  ];
  return irreversible === investigation.irreversible
    ? facts
    : [{ type: 'triaged', triage: { irreversible } }, ...facts];
}

export function accept({ history, investigation }: ActionContext): Fact[] {
  const { lastRun } = investigation;
  if (!lastRun || lastRun.failures === 0 || lastRun.variation) {
    throw new FaultlineError(
      'not-red',
      'The last run is not a failure of the plain loop, so there is none to accept. Run the loop first.',
    );
  }
  return [{ type: 'accepted', ...guessPatterns(outputOf(history.requireRun(lastRun.runId))) }];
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
    changed: await changedSince(context, investigation.lastRun, evidence),
  };
  if (investigation.seenRed || variation) return [ran];
  return [
    ran,
    ...firstSymptom(investigation, loop, measured.run),
    ...factsFromFailure(investigation.symptom, loop, evidence, measured.run),
  ];
}
