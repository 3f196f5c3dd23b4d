import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { valueAt } from '../../core/formats/json.ts';
import type { Run } from '../../core/history/run.ts';
import type { CutTarget, LoopTask } from '../../core/investigation/actions.ts';
import { isPrivateFile, PROGRAM_FILE } from '../../core/investigation/file-kinds.ts';
import { flagValue, mapWords, withFlag, wordsOf } from '../../core/investigation/loops/command-line.ts';
import { commandOf, INPUT_PLACEHOLDER, LOOP_LIMITS, type Loop } from '../../core/investigation/loops/loop.ts';
import { minimise, splitInput, type CutUnit } from '../../core/investigation/tools/minimise.ts';
import { advance } from '../../core/task.ts';
import type { History, PlannedRun } from '../history/history.ts';
import { SHELL_STYLE } from '../process/run-process.ts';
import { findRoot } from './git/git.ts';
import { readInputText } from './loops/input-file.ts';
import { tryLoop } from './loops/run-loop.ts';
import { recordedVariables, withSecretValues } from './loops/secrets.ts';
import { PATCH_FLAG, readJsonIn } from './loops/variation.ts';
import { pathWithin } from './path-within.ts';

const PROMPT_FLAG = '--prompt';

export interface Minimised {
  input: string;
  unit: CutUnit;
  before: number;
  kept: string[];
  text: string;
  trials: number;
  loop: Loop;
}

export function unitFor(name: string): CutUnit {
  if (name === PROMPT_FLAG) return 'words';
  return name === PATCH_FLAG || /\.jsonc?$/i.test(name) ? 'keys' : 'lines';
}

function isSmallTextFile(path: string): boolean {
  try {
    const found = statSync(path);
    if (!found.isFile() || found.size > LOOP_LIMITS.inputFile) return false;
    const start = Buffer.alloc(Math.min(found.size, 1024));
    const file = openSync(path, 'r');
    readSync(file, start);
    closeSync(file);
    // UTF-16 holds zeros too, and starts with a byte order mark.
    return !start.includes(0) || start[0] >= 0xfe;
  } catch {
    return false;
  }
}

/** A loop of random inputs, held to the one that failed in this run, so that it can be cut. */
export function withFailingInput(loop: Loop, run: Run | null | undefined): Loop {
  const text = valueAt(run?.result, ['failingInput']);
  if (loop.kind !== 'fuzz' || loop.input || typeof text !== 'string') return loop;
  return { ...loop, input: { name: basename(loop.sample ?? 'random.txt'), text } };
}

/** What in a loop can be cut, the likeliest first. */
export function cutTargets(loop: Loop): CutTarget[] {
  const command = commandOf(loop) ?? [];
  const flags = [PATCH_FLAG, PROMPT_FLAG].filter((flag) => flagValue(command, flag) !== undefined);
  const named = [...wordsOf(command).slice(1), ...(loop.kind === 'replay' && loop.command ? [loop.capture] : [])];
  // Cutting the test itself would only make it fail in another way.
  const files = [...new Set(named.map((word) => word.replace(/^--[\w-]+=/, '')))].filter(
    (word) =>
      !PROGRAM_FILE.test(word) &&
      word !== flagValue(command, PATCH_FLAG) &&
      isSmallTextFile(resolve(loop.folder, word)),
  );
  const inputs = loop.input ? [loop.input.name] : [];
  const targets = (kind: CutTarget['kind'], names: string[]): CutTarget[] =>
    names.map((name) => ({ kind, name, unit: unitFor(name) }));
  return [...targets('input', inputs), ...targets('flag', flags), ...targets('file', loop.input ? [] : files)];
}

/** The loop, reading `text` where it read the file. The user's own file is never written. */
export async function withFileText(loop: Loop, path: string, text: string): Promise<Loop> {
  const input = { name: basename(path), text };
  const command = commandOf(loop) ?? [];
  const target = resolve(loop.folder, path);
  const usesPlaceholder = wordsOf(command).some((word) => word.includes(INPUT_PLACEHOLDER));
  const isOwnInput =
    loop.kind === 'replay' ? resolve(loop.folder, loop.capture) === target : usesPlaceholder && !loop.input;
  if (isOwnInput) return { ...loop, input };
  const redirect = (word: string): string => {
    const [flag = ''] = /^--[\w-]+=/.exec(word) ?? [];
    return word && resolve(loop.folder, word.slice(flag.length)) === target ? flag + INPUT_PLACEHOLDER : word;
  };
  if (loop.input) {
    throw new FaultlineError(
      'bad-input',
      `The loop already holds a cut-down ${loop.input.name}, and can hold only one file.`,
    );
  }
  if (wordsOf(command).some((word) => redirect(word) !== word)) {
    return { ...loop, input, command: mapWords(command, redirect, SHELL_STYLE) } as Loop;
  }
  const root = await findRoot(loop.folder);
  const replaces = root && pathWithin(root, target);
  if (replaces) return { ...loop, input: { ...input, replaces } };
  throw new FaultlineError(
    'bad-input',
    `The loop's command does not name ${path}, and no git checkout holds it. Give it to the command as an argument.`,
  );
}

async function textOf(loop: Loop, { kind, name }: CutTarget): Promise<string> {
  if (kind === 'file') return readInputText(resolve(loop.folder, name));
  const text = kind === 'input' ? loop.input?.text : flagValue(commandOf(loop) ?? [], name);
  if (text === undefined) throw new FaultlineError('bad-input', `The loop has no ${name} to cut.`);
  return name === PATCH_FLAG ? JSON.stringify(await readJsonIn(loop.folder, text)) : text;
}

async function withText(loop: Loop, { kind, name }: CutTarget, text: string): Promise<Loop> {
  if (kind === 'file') return withFileText(loop, name, text);
  if (kind === 'input') return { ...loop, input: { name, ...loop.input, text } };
  return { ...loop, command: withFlag(commandOf(loop) ?? [], name, text, SHELL_STYLE) } as Loop;
}

/** Whether it shows the symptom in any of `runs` tries. */
export async function isRedWithin(history: History, loop: Loop, runs: number, task: LoopTask): Promise<boolean> {
  for (let run = 0; run < runs; run++) {
    if ((await tryLoop(history, loop, { signal: task.signal, ask: task.ask })).outcome === 'red') return true;
  }
  return false;
}

export async function minimiseLoop(
  history: History,
  loop: Loop,
  target: CutTarget,
  runs: number,
  task: LoopTask,
): Promise<Minimised> {
  const { name, unit } = target;
  const parts = splitInput(await textOf(loop, target), unit, name);
  let trials = 0;
  const stillFails = async (kept: number[]): Promise<boolean> => {
    // Without any prompt, a model runs its built-in one.
    if (kept.length === 0 && unit === 'words') return false;
    advance(task, {
      label: `Minimising ${name}: trying ${kept.length} of ${parts.labels.length} ${unit}, trial ${++trials}`,
    });
    const isRed = await isRedWithin(history, await withText(loop, target, parts.join(kept)), runs, task);
    await task.onOutput?.(
      `[${name} with ${kept.length} of ${parts.labels.length} ${unit}: ${isRed ? 'still red' : 'no symptom'}]\n`,
    );
    return isRed;
  };
  if (!(await stillFails([...parts.labels.keys()]))) {
    throw new FaultlineError(
      'not-red',
      `The loop does not show the symptom with all of ${name}, so there is nothing to minimise. Run it, and read its output.`,
    );
  }
  const kept = await minimise(parts.labels.length, stillFails);
  const found = { input: name, unit, before: parts.labels.length, trials };
  if (isPrivateFile(name)) {
    // No part of a file of credentials is kept, so the loop goes on reading the whole.
    const hasNames = unit === 'keys' && parts.join([]) !== '[]';
    const places = kept.map((index) => (hasNames ? parts.labels[index] : `${unit.slice(0, -1)} ${index + 1}`));
    return {
      ...found,
      kept: places,
      text: `${name} holds credentials, so only the places are kept: ${places.join(', ')}`,
      loop,
    };
  }
  const text = parts.join(kept);
  return { ...found, kept: kept.map((index) => parts.labels[index]), text, loop: await withText(loop, target, text) };
}

/** `minimiseLoop`, as a run of its own. */
export function planMinimise(
  history: History,
  loop: Loop,
  target: CutTarget,
  runs: number,
  task: LoopTask,
): PlannedRun<Minimised> {
  const redactor = history.redactor(withSecretValues(loop).secrets);
  const environment = { folder: loop.folder, variables: recordedVariables(loop) };
  return [
    redactor.value({ kind: 'minimise', title: target.name, request: { loop, target }, environment }),
    async () => ({ verdict: 'found', result: redactor.value(await minimiseLoop(history, loop, target, runs, task)) }),
  ];
}
