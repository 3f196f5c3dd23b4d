import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { leaves } from '../../../core/formats/json.ts';
import type { LoopTask } from '../../../core/investigation/actions.ts';
import type { RunEvidence } from '../../../core/investigation/entries.ts';
import { current, flakeMeasure, writtenByLoop, type Investigation } from '../../../core/investigation/investigation.ts';
import { wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { runsForGreen } from '../../../core/investigation/loops/failure-rate.ts';
import { commandOf, type Loop, type Repetition, type Variation } from '../../../core/investigation/loops/loop.ts';
import { readsSource } from '../../../core/investigation/source.ts';
import type { History } from '../../history/history.ts';
import { changesBetween, type FileChange } from '../git/changes.ts';
import { findRoot } from '../git/git.ts';
import { snapshotStore, snapshotTree, uncommittedStamps } from '../git/snapshots.ts';
import { runLoop, type LoopRun, type LoopRunOptions } from '../loops/run-loop.ts';
import { vary } from '../loops/variation.ts';
import { pathWithin } from '../path-within.ts';

/** What every action works with. */
export interface ActionContext {
  history: History;
  investigation: Investigation;
  task: LoopTask;
  allowRepeats: boolean;
}

/** Starts the name of a variable that stands for a file's state. */
export const FILE_VARIABLE = 'the file ';
const LOOP_VARIABLE = 'the loop itself';
/** For these, any failure would do unless a pattern says which is the bug. The other kinds check for it themselves. */
const NEEDS_A_PATTERN: Loop['kind'][] = ['command', 'fuzz', 'replay'];

export function requireLoop({ loop }: Investigation): Loop {
  if (loop) return loop;
  throw new FaultlineError('no-loop', 'The investigation has no loop yet. Set one first.');
}

export function requireRepeatsAllowed({ investigation, allowRepeats }: ActionContext): void {
  if (!investigation.irreversible || allowRepeats) return;
  throw new FaultlineError(
    'repeats-not-allowed',
    'This runs the command again, and its side effects cannot be undone. To go on, allow repeats (--allow-repeats).',
  );
}

/** A flaky loop is always repeated as it was when it was measured: a green from fewer runs proves nothing. */
export function usualRepetition(investigation: Investigation): Repetition {
  const measured = flakeMeasure(investigation);
  if (!measured) return {};
  const flake = current(investigation, 'flake', 'loop');
  // Side effects that cannot be undone are never repeated more often than the user chose.
  const runs = investigation.irreversible ? measured.runs : runsForGreen(measured);
  return { runs, parallel: flake?.parallel, load: flake?.load };
}

/** The same for any order of keys, which differs between a loop as given and as stored. */
function digest(value: unknown): string {
  const parts = leaves(value).map(({ keys, value: leaf }) => JSON.stringify([keys, leaf]));
  return createHash('sha256').update(JSON.stringify(parts.sort())).digest('hex').slice(0, 6);
}

/** Null where the word names nothing, or a folder that is not a model's. */
function fileState(path: string, isModel: boolean): unknown {
  try {
    const found = statSync(path);
    if (found.isFile()) return [found.size, found.mtimeMs];
    return isModel ? readdirSync(path).map((name) => [name, fileState(join(path, name), false)]) : null;
  } catch {
    return null;
  }
}

/** All that could change the verdict and that git does not follow, each as a digest under a name for people. */
async function variablesOf(history: History, loop: Loop, variation: Variation = {}): Promise<RunEvidence['variables']> {
  const root = await findRoot(loop.folder);
  const isModel = loop.kind === 'faultline';
  const files = wordsOf(commandOf(loop) ?? [])
    .filter((word) => word !== '' && (isModel || !root || pathWithin(root, resolve(loop.folder, word)) === null))
    .map((word) => [FILE_VARIABLE + word, fileState(resolve(loop.folder, word), isModel)]);
  const values = [
    [
      LOOP_VARIABLE,
      { ...history.redactor().value(loop), symptom: null, failingTest: undefined, symptomNeedsFailure: null },
    ],
    ...files,
    ...Object.entries(variation.env ?? {}).map(([name, value]) => [`the variable ${name}`, value]),
    ['the added arguments', variation.args],
    ['a replaced argument', variation.replace],
    ...leaves(variation.patch).map(({ keys, value }) => [`the setting ${keys.join('.')}`, [value]]),
  ].filter(([, value]) => value !== null && value !== undefined);
  return history.redactor().value(Object.fromEntries(values.map(([name, value]) => [name, digest(value)])));
}

/** What a run is made under. `finish` is called after it, and tells which files it wrote. */
export async function noteConditions(
  history: History,
  investigationId: string,
  loop: Loop,
  variation?: Variation,
): Promise<{ finish(): Promise<Pick<RunEvidence, 'tree' | 'variables' | 'written'>> }> {
  const variables = await variablesOf(history, loop, variation);
  if (!readsSource(loop)) return { finish: async () => ({ tree: null, variables }) };
  const tree = await snapshotTree(loop.folder, snapshotStore(history, investigationId));
  const stamps = await uncommittedStamps(loop.folder);
  return {
    async finish() {
      const named = differingKeys(variables, await variablesOf(history, loop, variation));
      const inCheckout = differingKeys(stamps, await uncommittedStamps(loop.folder));
      return { tree, variables, written: [...inCheckout, ...named.map((name) => name.replace(FILE_VARIABLE, ''))] };
    },
  };
}

function differingKeys(before: Record<string, string>, after: Record<string, string>): string[] {
  return Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
}

export interface Changes {
  /** Null where the source cannot be compared. */
  files: FileChange[] | null;
  variables: string[];
  /** Files that changed too, but that the loop itself writes. */
  ignored: string[];
}

export async function changesOf(
  { history, investigation }: ActionContext,
  before: RunEvidence,
  after: RunEvidence,
): Promise<Changes> {
  const { id, folder, loop, logTag } = investigation;
  const store = snapshotStore(history, id);
  const files = await changesBetween(loop?.folder ?? folder, store, [before.tree, after.tree], logTag);
  const written = writtenByLoop(investigation, after);
  const isWritten = (name: string): boolean =>
    name.startsWith(FILE_VARIABLE) && written.has(name.slice(FILE_VARIABLE.length));
  return {
    files: files && files.filter(({ path }) => !written.has(path)),
    variables: differingKeys(before.variables, after.variables).filter((name) => !isWritten(name)),
    ignored: (files ?? []).map(({ path }) => path).filter((path) => written.has(path)),
  };
}

export async function changedSince(
  context: ActionContext,
  before: RunEvidence | null,
  after: RunEvidence,
): Promise<string[]> {
  if (!before) return [];
  const { files, variables } = await changesOf(context, before, after);
  return [...new Set([...(files ?? []).map(({ path }) => FILE_VARIABLE + path), ...variables])];
}

export function isOnSymptom(
  loop: Loop,
  { failures, rating }: Pick<LoopRun, 'failures' | 'rating'>,
  seenRed: boolean,
): boolean {
  return failures > 0 && (rating.matchesSymptom ?? (seenRed || !NEEDS_A_PATTERN.includes(loop.kind)));
}

interface MeasureOptions extends LoopRunOptions {
  variation?: Variation;
  /** The user has just given this command, so running it once repeats nothing. */
  isNew?: boolean;
  /** It runs in a temporary worktree, whose files are never compared. */
  isInCopy?: boolean;
}

interface Measured {
  evidence: RunEvidence;
  run: LoopRun;
}

/** Runs a loop, saves the run, and notes the conditions that it ran under. */
export async function measure(
  context: ActionContext,
  loop: Loop,
  { variation: given, isNew, isInCopy, ...options }: MeasureOptions = {},
): Promise<Measured> {
  const { history, investigation, task } = context;
  const runsManyTimes = (options.runs ?? 1) > 1 || loop.kind === 'fuzz' || loop.kind === 'timing';
  if (runsManyTimes || (!isNew && loop.kind !== 'manual')) requireRepeatsAllowed(context);
  const variation = given && leaves(given).length > 0 ? given : undefined;
  const varied = await vary(loop, variation);
  const conditions = isInCopy ? null : await noteConditions(history, investigation.id, loop, variation);
  const run = await runLoop(history, varied, { ...options, rate: options.rate && !investigation.irreversible }, task);
  const { runId, verdict, runs, failures, modelRunId } = run;
  const onSymptom = isOnSymptom(loop, run, investigation.seenRed);
  const noted = (await conditions?.finish()) ?? { tree: null, variables: {} };
  return { run, evidence: { runId, verdict, runs, failures, onSymptom, ...noted, variation, modelRunId } };
}
