import { FaultlineError } from '../../../../core/errors.ts';

import { commandLoop, formatCommand, wordsOf } from '../../../../core/investigation/loops/command-line.ts';
import {
  commandOf,
  type CommandLine,
  type Loop,
  type LoopKind,
  type LoopOf,
} from '../../../../core/investigation/loops/loop.ts';
import { system } from '../../../host/api.ts';

/** The fields of every kind of loop, as a form holds them. An empty number field is null. */
export interface LoopDraft {
  kind: LoopKind;
  command: string;
  folder: string;
  symptom: string;
  env: string;
  timeoutSeconds: number | null;
  /** The second command, or the baseline's. */
  other: string;
  /** The snapshot, capture, sample or first config. */
  file: string;
  otherFile: string;
  url: string;
  method: string;
  headers: string;
  body: string;
  expectStatus: number | null;
  expectBody: string;
  generator: LoopOf<'fuzz'>['generator'];
  seed: number;
  tries: number;
  baselineMs: number | null;
  tolerancePercent: number;
  questions: string;
}

/** Marks a question whose right answer is no. */
const EXPECT_NO = / *\(no\)$/i;

export function emptyDraft(folder: string): LoopDraft {
  return {
    kind: 'command',
    command: '',
    folder,
    symptom: '',
    env: '',
    timeoutSeconds: null,
    other: '',
    file: '',
    otherFile: '',
    url: '',
    method: 'GET',
    headers: '',
    body: '',
    expectStatus: null,
    expectBody: '',
    generator: 'text',
    seed: 1,
    tries: 100,
    baselineMs: null,
    tolerancePercent: 20,
    questions: '',
  };
}

function lines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
}

export function parsePairs(text: string, separator: string): Record<string, string> | undefined {
  const entries = lines(text).map((line) => {
    const at = line.indexOf(separator);
    if (at < 1) throw new FaultlineError('bad-input', `Write one NAME${separator}VALUE on each line.`);
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function kindFields(draft: LoopDraft): object {
  const { kind, command, other, file, url } = draft;
  switch (kind) {
    case 'command':
      return commandLoop(command);
    case 'faultline':
      return { kind, command: wordsOf(command.replace(/^\s*faultline\s/, '')) };
    case 'http':
      return {
        kind,
        url,
        method: draft.method.toUpperCase(),
        headers: parsePairs(draft.headers, ':'),
        body: draft.body,
        expectStatus: draft.expectStatus,
        expectBody: draft.expectBody,
      };
    case 'snapshot':
      return { kind, command, snapshot: file };
    case 'differential':
      return { kind, command, other, configs: file || draft.otherFile ? [file, draft.otherFile] : null };
    case 'replay':
      return { kind, command, capture: file, baseUrl: url };
    case 'fuzz':
      return { kind, command, generator: draft.generator, seed: draft.seed, tries: draft.tries, sample: file };
    case 'timing':
      return {
        kind,
        command,
        baselineMs: draft.baselineMs,
        baselineCommand: other,
        tolerance: draft.tolerancePercent / 100,
      };
    case 'manual':
      return {
        kind,
        questions: lines(draft.questions).map((line) => ({
          text: line.replace(EXPECT_NO, ''),
          expected: !EXPECT_NO.test(line),
        })),
      };
  }
}

/** The host checks it, and says what is missing. */
export function loopFrom(draft: LoopDraft): Loop {
  const { folder, symptom, timeoutSeconds } = draft;
  const fields = Object.entries({
    ...kindFields(draft),
    folder,
    symptom,
    timeoutSeconds,
    env: parsePairs(draft.env, '='),
  });
  const given = fields.filter(([, value]) => value !== '' && value !== null && value !== undefined);
  return Object.fromEntries<unknown>(given) as Loop;
}

export function typed(command: CommandLine | null | undefined): string {
  return formatCommand(command ?? '', system.platform === 'win32' ? 'windows' : 'posix');
}

function formatPairs(record: Record<string, string> | undefined, separator: string): string {
  return Object.entries(record ?? {})
    .map((pair) => pair.join(separator))
    .join('\n');
}

/** The reverse of `kindFields`. What is undefined keeps its empty value. */
function kindDraft(loop: Loop): Partial<LoopDraft> {
  switch (loop.kind) {
    case 'command':
      return {};
    case 'faultline':
      return { command: formatCommand(['faultline', ...loop.command]) };
    case 'http': {
      const { url, method, body, expectStatus, expectBody } = loop;
      return { url, method, headers: formatPairs(loop.headers, ': '), body, expectStatus, expectBody };
    }
    case 'snapshot':
      return { file: loop.snapshot };
    case 'differential':
      return { other: typed(loop.other), file: loop.configs?.[0], otherFile: loop.configs?.[1] };
    case 'replay':
      return { file: loop.capture, url: loop.baseUrl };
    case 'fuzz':
      return { generator: loop.generator, seed: loop.seed, tries: loop.tries, file: loop.sample };
    case 'timing':
      return {
        baselineMs: loop.baselineMs,
        other: typed(loop.baselineCommand),
        tolerancePercent: 100 * loop.tolerance,
      };
    case 'manual':
      return { questions: loop.questions.map(({ text, expected }) => (expected ? text : `${text} (no)`)).join('\n') };
  }
}

export function draftOf(loop: Loop): LoopDraft {
  const fields: Partial<LoopDraft> = {
    kind: loop.kind,
    command: typed(commandOf(loop)),
    env: formatPairs(loop.env, '='),
    timeoutSeconds: loop.timeoutSeconds,
    // A guessed symptom would be read more strictly once it was typed.
    symptom: loop.symptomNeedsFailure ? '' : loop.symptom,
    ...kindDraft(loop),
  };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return { ...emptyDraft(loop.folder), ...Object.fromEntries(given) };
}
