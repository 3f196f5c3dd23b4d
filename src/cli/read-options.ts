import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isRecord } from '../core/formats/json.ts';
import type { BisectRange, CutTarget } from '../core/investigation/actions.ts';
import type { Triage } from '../core/investigation/entries.ts';
import { commandLoop } from '../core/investigation/loops/command-line.ts';
import type { CommandLine, Loop, Repetition, Variation } from '../core/investigation/loops/loop.ts';
import type { CutUnit } from '../core/investigation/tools/minimise.ts';
import { withoutUndefined } from '../core/formats/json-leaves.ts';
import { readJsonArgument } from '../main/config/read-config.ts';
import { parseLoop } from '../main/investigation/loops/run-loop.ts';
import { cutTargets, unitFor } from '../main/investigation/minimise.ts';
import type { LoopOptions, RangeOptions, RepetitionOptions, TriageOptions, VariationOptions } from './options.ts';
import { usageError } from './output.ts';

// From the flags of loops and investigations to what the core takes.

type LoopFlag = keyof LoopOptions;

/** For each kind of loop but the plain command: the flags that choose it, and those that mean nothing without it. */
const KINDS: { chosenBy: LoopFlag[]; settings?: LoopFlag[] }[] = [
  { chosenBy: ['snapshot'] },
  { chosenBy: ['against', 'config'] },
  { chosenBy: ['replay'], settings: ['baseUrl'] },
  { chosenBy: ['fuzz'], settings: ['seed', 'tries', 'sample'] },
  { chosenBy: ['http'], settings: ['method', 'header', 'body', 'expectStatus', 'expectBody'] },
  { chosenBy: ['baseline', 'slowerThan'], settings: ['tolerance'] },
  { chosenBy: ['ask'] },
  { chosenBy: ['spec'] },
];
const SHARED_FLAGS: LoopFlag[] = ['symptom', 'env', 'timeout'];

function asTyped(flag: LoopFlag): string {
  return `--${flag.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/** Whether anything was typed that only a loop takes. */
export function describesLoop(words: string[], options: LoopOptions): boolean {
  const flags = [...SHARED_FLAGS, ...KINDS.flatMap(({ chosenBy, settings = [] }) => [...chosenBy, ...settings])];
  return words.length > 0 || flags.some((flag) => options[flag] !== undefined);
}

/** A flag that was dropped in silence would leave a loop green for what it never checked. */
function requireOneKind(words: string[], options: LoopOptions): void {
  const firstGiven = (flags: LoopFlag[] = []): LoopFlag | undefined =>
    flags.find((flag) => options[flag] !== undefined);
  for (const { chosenBy, settings } of KINDS) {
    const setting = firstGiven(settings);
    if (setting && !firstGiven(chosenBy)) throw usageError(`${asTyped(setting)} needs ${asTyped(chosenBy[0])}.`);
  }
  const chosen = KINDS.flatMap(({ chosenBy }) => firstGiven(chosenBy) ?? []);
  if (chosen.length > 1) {
    throw usageError(`${chosen.map(asTyped).join(' and ')} are different kinds of loop. Keep one.`);
  }
  const commandless = firstGiven(['http', 'ask', 'spec']);
  if (commandless && words.length > 0) throw usageError(`${asTyped(commandless)} takes no command. Leave it out.`);
}

function pairs(items: string[] | undefined, separator: '=' | ':', flag: string): Record<string, string> | undefined {
  const split = (item: string): [string, string] => {
    const at = item.indexOf(separator);
    if (at < 1) throw usageError(`${flag} takes NAME${separator}VALUE.`);
    const value = item.slice(at + 1);
    return [item.slice(0, at).trim(), separator === ':' ? value.trim() : value];
  };
  return items && Object.fromEntries(items.map(split));
}

async function jsonObject(argument: string, flag: string): Promise<Record<string, unknown>> {
  const value = await readJsonArgument(argument);
  if (isRecord(value)) return value;
  throw usageError(`${flag} takes a JSON object.`);
}

/** One word with a shell's marks in it is a shell line, unless it names a file. */
export function readCommand(words: string[], folder: string): CommandLine {
  const isLine = words.length === 1 && /[\s|&;<>$]/.test(words[0]) && !existsSync(resolve(folder, words[0]));
  return isLine ? words[0] : words;
}

function httpFields({ http: url, method, header, body, expectStatus, expectBody }: LoopOptions): object {
  const usualMethod = body === undefined ? undefined : 'POST';
  const headers = pairs(header, ':', '--header');
  return { kind: 'http', url, method: method?.toUpperCase() ?? usualMethod, headers, body, expectStatus, expectBody };
}

/** Its kind, and that kind's own fields. */
async function kindFields(words: string[], options: LoopOptions, folder: string): Promise<object> {
  const { spec, http, ask, replay, baseUrl } = options;
  if (spec !== undefined) return jsonObject(spec, '--spec');
  if (http !== undefined) return httpFields(options);
  if (ask) return { kind: 'manual', questions: ask.map((text) => ({ text, expected: true })) };
  const command = words.length > 0 ? readCommand(words, folder) : undefined;
  if (replay !== undefined) return { kind: 'replay', command, capture: replay, baseUrl };
  if (!command) throw usageError('Give the command after --, such as: -- npm test');

  const { snapshot, against, config, fuzz, seed = 1, tries = 100, sample, slowerThan, baseline } = options;
  if (snapshot !== undefined) return { kind: 'snapshot', command, snapshot };
  if (against !== undefined || config) return { kind: 'differential', command, other: against, configs: config };
  if (fuzz) return { kind: 'fuzz', command, generator: fuzz, seed, tries, sample };
  if (slowerThan === undefined && baseline === undefined) return commandLoop(command);
  const tolerance = options.tolerance ?? (baseline ? 0.2 : 0);
  return { kind: 'timing', command, baselineMs: slowerThan, baselineCommand: baseline, tolerance };
}

export async function readLoop(words: string[], options: LoopOptions, defaultFolder = '.'): Promise<Loop> {
  requireOneKind(words, options);
  const folder = resolve(options.folder ?? defaultFolder);
  const env = pairs(options.env, '=', '--env');
  const shared = withoutUndefined({ folder, env, symptom: options.symptom, timeoutSeconds: options.timeout });
  return parseLoop({ ...(await kindFields(words, options, folder)), ...shared });
}

export function readRepetition({ runs, parallel, load }: RepetitionOptions): Repetition {
  return withoutUndefined({ runs, parallel, load });
}

export async function readVariation({ env, arg, replace, patch }: VariationOptions): Promise<Variation | undefined> {
  if (replace && replace.length !== 2) throw usageError('--replace takes the old argument and the new one.');
  if (!env && !arg && !replace && patch === undefined) return undefined;
  return {
    env: pairs(env, '=', '--env'),
    args: arg,
    replace: replace && { from: replace[0], to: replace[1] },
    patch: patch === undefined ? undefined : await jsonObject(patch, '--patch'),
  };
}

export function readRange({ good, bad, carry, working, failing }: RangeOptions, slowerThanMs?: number): BisectRange {
  if (good && !working && !failing) return { over: 'commits', good, bad: bad ?? 'HEAD', carry, slowerThanMs };
  const namesCommits = [good, bad, carry, slowerThanMs].some((flag) => flag !== undefined);
  if (working && failing && !namesCommits) {
    return { over: 'keys', working: resolve(working), failing: resolve(failing) };
  }
  throw usageError(
    'Give --good (and --bad) to bisect commits, or only --working and --failing to bisect the keys of a config.',
  );
}

/** Undefined where none is named and the loop has none. */
export function readCutTarget(loop: Loop, name: string | undefined, by: CutUnit | undefined): CutTarget | undefined {
  const found = cutTargets(loop).find((target) => !name || target.name === name || target.name === `--${name}`);
  if (found) return { ...found, unit: by ?? found.unit };
  return name ? { kind: 'file', name, unit: by ?? unitFor(name) } : undefined;
}

export function readTriage(options: TriageOptions): Partial<Triage> {
  const { title, symptom, folder, category, severity, irreversible, tag } = options;
  return { title, symptom, folder: folder && resolve(folder), category, severity, irreversible, tags: tag };
}
