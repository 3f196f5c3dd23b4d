import { FaultlineError } from '../../../core/errors.ts';
import type { ActionOf } from '../../../core/investigation/actions.ts';
import type { RunEvidence, Fact } from '../../../core/investigation/entries.ts';
import { flakeMeasure, plainRuns } from '../../../core/investigation/investigation.ts';
import { describeVariation } from '../../../core/investigation/loops/describe-loop.ts';
import {
  classifyFlake,
  PIN_LUCK,
  PIN_VARIABLES,
  pinEffect,
  repeatsNeeded,
} from '../../../core/investigation/loops/failure-rate.ts';
import type { CommandLine, Loop, Variation } from '../../../core/investigation/loops/loop.ts';
import { PIN_ADVICE, usualPin } from '../loops/pins.ts';
import { parseLoop } from '../loops/run-loop.ts';
import { withSecretsByName } from '../loops/secrets.ts';
import { measure, requireLoop, usualRepetition, type ActionContext } from './evidence.ts';
import { factsFromFailure, factsOfNewLoop, firstSymptom } from './loop.ts';

const FLAKE_RUNS = 40;
/** A pin is repeated at most this many times as often as the loop was without it. */
const MOST_PIN_GROWTH = 10;

interface Pin {
  variable: string;
  variation: Variation;
  /** What to look for, if this pin decides the verdict. */
  advice?: string;
}

function suiteOf(loop: Loop, command: CommandLine): Loop {
  const { folder, env, symptom, failingTest, symptomNeedsFailure, timeoutSeconds } = loop;
  return withSecretsByName(
    parseLoop({ kind: 'command', command, folder, env, symptom, failingTest, symptomNeedsFailure, timeoutSeconds }),
  );
}

export async function flake(context: ActionContext, { repetition = {}, suite }: ActionOf<'flake'>): Promise<Fact[]> {
  const { investigation } = context;
  const { symptom, seenRed } = investigation;
  const loop = requireLoop(investigation);
  const suiteLoop = suite ? suiteOf(loop, suite) : null;
  const { runs = FLAKE_RUNS, parallel = 1, load = false } = repetition;
  const alone = await measure(context, loop, { runs, parallel, load, label: 'Alone' });
  const inSuite = suiteLoop && (await measure(context, suiteLoop, { runs, parallel, load, label: 'In its suite' }));
  const kind = classifyFlake(alone.evidence, inSuite?.evidence ?? null);
  const measured: Fact = {
    type: 'flake',
    alone: alone.evidence,
    inSuite: inSuite?.evidence ?? null,
    kind,
    parallel,
    load,
  };
  // Only the suite shows an ordering flake, so it becomes the loop.
  if (kind === 'ordering' && inSuite) {
    const { evidence, run } = inSuite;
    return [
      measured,
      ...firstSymptom(investigation, suiteLoop, run),
      ...factsOfNewLoop(symptom, suiteLoop, evidence, run),
    ];
  }
  if (seenRed) return [measured];
  const { evidence, run } = alone;
  return [measured, ...firstSymptom(investigation, loop, run), ...factsFromFailure(symptom, loop, evidence, run)];
}

/** Gives each pin's facts as it ends, and stops at the first that locates the cause. */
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
  for (const each of pinsOf(action, loop)) {
    const facts = await tryPin(context, loop, each, unpinned);
    yield facts;
    if (facts.some(({ type }) => type === 'hypothesis')) return;
  }
}

function pinsOf({ variable, variation }: ActionOf<'pin'>, loop: Loop): Pin[] {
  const described = variation && describeVariation(variation);
  if (described) return [{ variable: variable || described, variation }];
  const usual = PIN_VARIABLES.filter((name) => !variable || name === variable);
  if (usual.length > 0) {
    return usual.map((name) => ({ variable: name, variation: usualPin(name, loop), advice: PIN_ADVICE[name] }));
  }
  throw new FaultlineError(
    'bad-variation',
    `Say how to pin "${variable}", or name one of: ${PIN_VARIABLES.join(', ')}.`,
  );
}

async function tryPin(
  context: ActionContext,
  loop: Loop,
  { variable, variation, advice }: Pin,
  unpinned: RunEvidence,
): Promise<Fact[]> {
  const options = {
    ...usualRepetition(context.investigation),
    ...(variable === 'parallelism' && { parallel: 1 }),
    variation,
    label: `With ${variable} pinned`,
  };
  let { evidence } = await measure(context, loop, { ...options, runs: unpinned.runs });
  // So rare a failure could have stayed away by luck, and more runs settle that.
  if (evidence.failures === 0 && pinEffect(unpinned, evidence) === 'unsure') {
    const runs = Math.min(repeatsNeeded(unpinned, PIN_LUCK / 2), MOST_PIN_GROWTH * unpinned.runs);
    ({ evidence } = await measure(context, loop, { ...options, runs }));
  }
  // Until a failure has been taken as the bug, none can be told from it.
  const isOtherFailure = evidence.failures > 0 && !evidence.onSymptom && context.investigation.seenRed;
  const effect = isOtherFailure ? 'breaks' : pinEffect(unpinned, evidence);
  const pinned: Fact = { type: 'pinned', variable, evidence, effect };
  if (effect !== 'stops' && effect !== 'fixes') return [pinned];
  const statement = `The failure depends on ${variable}.`;
  const prediction = `With ${variable} pinned, every run gives the same verdict.`;
  return [pinned, { type: 'hypothesis', statement, prediction, fix: advice, confirmedBy: evidence.runId }];
}
