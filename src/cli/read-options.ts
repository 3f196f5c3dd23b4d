import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { FaultlineError } from '../core/errors.ts';
import { decodeText, isRecord } from '../core/formats/text.ts';
import type { BisectRange, CutTarget } from '../core/investigation/actions.ts';
import type { Triage } from '../core/investigation/entries.ts';
import { commandLoop } from '../core/investigation/loops/command-line.ts';
import type { Command, Loop, Repetition, Variation } from '../core/investigation/loops/loop.ts';
import { CUT_UNITS, type CutUnit } from '../core/investigation/tools/minimise.ts';
import { TRACEBACK_LIMITS } from '../core/investigation/tools/traceback.ts';
import { readInputText } from '../main/investigation/loops/input-file.ts';
import { parseLoop } from '../main/investigation/loops/run-loop.ts';
import { readJsonIn } from '../main/investigation/loops/variation.ts';
import { cutTargets, unitFor } from '../main/investigation/minimise.ts';
import type { LoopOptions, RepetitionOptions, VariationOptions } from './arguments/loop-options.ts';

// From flags to what the core takes.

export interface RangeOptions {
  good?: string;
  bad?: string;
  carry?: string[];
  working?: string;
  failing?: string;
}

export type TriageOptions = Partial<Omit<Triage, 'tags'>> & { tag?: string[] };

function usage(message: string): never {
  throw new FaultlineError('usage', message);
}

function pairs(items: string[] | undefined, separator: string, flag: string): Record<string, string> | undefined {
  const split = (item: string): [string, string] => {
    const at = item.indexOf(separator);
    if (at < 1) usage(`${flag} takes NAME${separator}VALUE.`);
    return [item.slice(0, at).trim(), separator === ':' ? item.slice(at + 1).trim() : item.slice(at + 1)];
  };
  return items && Object.fromEntries(items.map(split));
}

/** One word with a shell's marks in it is a shell line, unless it names a file. */
export function command(words: string[], folder = '.'): Command {
  const isLine = words.length === 1 && /[\s|&;<>$]/.test(words[0]) && !existsSync(resolve(folder, words[0]));
  return isLine ? words[0] : words;
}

function kindOf(words: string[], options: LoopOptions, folder: string): object {
  const { snapshot, against, config, replay, baseUrl, fuzz, http, slowerThan, baseline, ask } = options;
  const kinds = [snapshot, against ?? config, replay, fuzz, http, slowerThan ?? baseline, ask].filter(
    (flag) => flag !== undefined,
  );
  if (kinds.length > 1) usage('These flags name more than one kind of loop. Keep one.');
  if (words.length > 0 && (http || ask)) usage('This kind of loop runs no command. Leave it out.');
  if (http) {
    const { method, header, body, expectStatus, expectBody } = options;
    const verb = method?.toUpperCase() ?? (body === undefined ? undefined : 'POST');
    return {
      kind: 'http',
      url: http,
      method: verb,
      headers: pairs(header, ':', '--header'),
      body,
      expectStatus,
      expectBody,
    };
  }
  if (ask) return { kind: 'manual', questions: ask.map((text) => ({ text, expected: true })) };
  if (replay && words.length === 0) return { kind: 'replay', capture: replay, baseUrl };
  if (words.length === 0) usage('Give the command after --, such as: -- npm test');
  const line = command(words, folder);
  if (snapshot) return { kind: 'snapshot', command: line, snapshot };
  if (against ?? config) return { kind: 'differential', command: line, other: against, configs: config };
  if (replay) return { kind: 'replay', command: line, capture: replay, baseUrl };
  if (fuzz)
    return {
      kind: 'fuzz',
      command: line,
      generator: fuzz,
      seed: options.seed ?? 1,
      tries: options.tries ?? 100,
      sample: options.sample,
    };
  if (kinds.length === 0) return commandLoop(line);
  return {
    kind: 'timing',
    command: line,
    baselineMs: slowerThan,
    baselineCommand: baseline,
    tolerance: options.tolerance ?? (baseline ? 0.2 : 0),
  };
}

export async function loop(words: string[], options: LoopOptions, defaultFolder = '.'): Promise<Loop> {
  const folder = resolve(options.folder ?? defaultFolder);
  const common = {
    folder,
    env: pairs(options.env, '=', '--env'),
    symptom: options.symptom,
    timeoutSeconds: options.timeout,
  };
  const kind = options.spec ? await jsonObject(options.spec, '--spec') : kindOf(words, options, folder);
  return parseLoop({ ...kind, ...JSON.parse(JSON.stringify(common)) });
}

async function jsonObject(argument: string, flag: string): Promise<Record<string, unknown>> {
  const value = await readJsonIn('.', argument);
  return isRecord(value) ? value : usage(`${flag} takes a JSON object.`);
}

export function repetition({ runs, parallel, load }: RepetitionOptions): Repetition {
  return JSON.parse(JSON.stringify({ runs, parallel, load })) as Repetition;
}

export async function variation({ env, arg, replace, patch }: VariationOptions): Promise<Variation | undefined> {
  if (replace && replace.length !== 2) usage('--replace takes the old argument and the new one.');
  if (!env && !arg && !replace && !patch) return undefined;
  return {
    env: pairs(env, '=', '--env'),
    args: arg,
    replace: replace && { from: replace[0], to: replace[1] },
    patch: patch === undefined ? undefined : await jsonObject(patch, '--patch'),
  };
}

export function range({ good, bad = 'HEAD', carry, working, failing }: RangeOptions): BisectRange {
  if (working && failing && !good) return { over: 'keys', working: resolve(working), failing: resolve(failing) };
  if (good && !working && !failing) return { over: 'commits', good, bad, carry };
  return usage('Give --good (and --bad) to bisect commits, or --working and --failing to bisect the keys of a config.');
}

export function cutTarget(of: Loop, name: string | undefined, by: string | undefined): CutTarget | undefined {
  if (by && !CUT_UNITS.includes(by as CutUnit)) usage(`--by takes one of: ${CUT_UNITS.join(', ')}.`);
  const found = cutTargets(of).find((target) => !name || target.name === name || target.name === `--${name}`);
  const target = found ?? (name ? { kind: 'file' as const, name, unit: unitFor(name) } : undefined);
  return target && { ...target, unit: (by as CutUnit | undefined) ?? target.unit };
}

export function triage({
  title,
  symptom,
  folder,
  category,
  severity,
  irreversible,
  tag,
}: TriageOptions): Partial<Triage> {
  return { title, symptom, folder: folder && resolve(folder), category, severity, irreversible, tags: tag };
}

/** A file, or else stdin. */
export async function text(file: string | undefined): Promise<string> {
  if (file && file !== '-') return readInputText(file);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunks[chunks.push(chunk) - 1].length;
    // Enough to be refused as too long in any encoding.
    if (size > 4 * TRACEBACK_LIMITS.characters) break;
  }
  return decodeText(Buffer.concat(chunks));
}
