import { FaultlineError } from '../../../../core/errors.ts';
import { isRecord, parseJson } from '../../../../core/formats/text.ts';
import { commandLoop, formatCommand, wordsOf } from '../../../../core/investigation/loops/command-line.ts';
import type { Command, Loop, LoopKind, LoopOf, Variation } from '../../../../core/investigation/loops/loop.ts';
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
  const texts = {
    command: '',
    symptom: '',
    env: '',
    other: '',
    file: '',
    otherFile: '',
    url: '',
    headers: '',
    body: '',
    expectBody: '',
    questions: '',
  };
  const numbers = {
    timeoutSeconds: null,
    expectStatus: null,
    baselineMs: null,
    seed: 1,
    tries: 100,
    tolerancePercent: 20,
  };
  return { kind: 'command', folder, method: 'GET', generator: 'text', ...texts, ...numbers };
}

function lines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);
}

function pairs(text: string, separator: string): Record<string, string> | undefined {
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
        headers: pairs(draft.headers, ':'),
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
  const fields = Object.entries({ ...kindFields(draft), folder, symptom, timeoutSeconds, env: pairs(draft.env, '=') });
  const given = fields.filter(([, value]) => value !== '' && value !== null && value !== undefined);
  return Object.fromEntries<unknown>(given) as Loop;
}

export function typed(command: Command | null | undefined): string {
  return formatCommand(command ?? '', system.platform === 'win32' ? 'windows' : 'posix');
}

export function draftOf(loop: Loop): LoopDraft {
  const fields = loop as Partial<
    Omit<LoopOf<'http'>, 'kind'> & Omit<LoopOf<'fuzz'>, 'kind'> & Omit<LoopOf<'timing'>, 'kind'>
  > &
    Partial<
      Pick<LoopOf<'differential'>, 'other' | 'configs'> &
        Pick<LoopOf<'replay'>, 'capture' | 'baseUrl'> & { snapshot: string }
    >;
  const joined = (record: object | undefined, separator: string): string =>
    Object.entries(record ?? {})
      .map((pair) => pair.join(separator))
      .join('\n');
  const known = {
    ...loop,
    command: loop.kind === 'faultline' ? formatCommand(['faultline', ...loop.command]) : typed(fields.command),
    env: joined(loop.env, '='),
    headers: joined(fields.headers, ': '),
    other: typed(fields.other ?? fields.baselineCommand),
    file: fields.snapshot ?? fields.capture ?? fields.sample ?? fields.configs?.[0],
    otherFile: fields.configs?.[1],
    url: fields.url ?? fields.baseUrl,
    // A guessed symptom would be read more strictly once it was typed.
    symptom: loop.symptomNeedsFailure ? '' : loop.symptom,
    tolerancePercent: fields.tolerance === undefined ? undefined : 100 * fields.tolerance,
    questions:
      loop.kind === 'manual'
        ? loop.questions.map(({ text, expected }) => (expected ? text : `${text} (no)`)).join('\n')
        : '',
  };
  return {
    ...emptyDraft(loop.folder),
    ...Object.fromEntries(Object.entries(known).filter(([, value]) => value !== undefined)),
  };
}

/** One change, which is all that a probe, a pin or a fix should make. */
export interface ChangeDraft {
  kind: 'none' | keyof Variation;
  text: string;
  /** The argument that `replace` takes out. */
  from: string;
}

export function changeDraft(variation?: Variation): ChangeDraft {
  return variation?.patch
    ? { kind: 'patch', text: JSON.stringify(variation.patch), from: '' }
    : { kind: 'none', text: '', from: '' };
}

export function variationFrom({ kind, text, from }: ChangeDraft): Variation | undefined {
  if (kind === 'none') return undefined;
  if (kind === 'env') return { env: pairs(text, '=') };
  if (kind === 'args') return { args: wordsOf(text) };
  if (kind === 'replace') return { replace: { from, to: text } };
  const patch = parseJson(text, 'The patch');
  if (isRecord(patch)) return { patch };
  throw new FaultlineError('bad-input', 'The patch must be a JSON object.');
}
