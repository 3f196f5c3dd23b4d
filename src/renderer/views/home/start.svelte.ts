// The first screen's form, which outlives the view.
import type { Start, Way } from '../../../core/drop/given.ts';
import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { Draft } from '../../shell/draft.svelte.ts';
import { draftOf, type RequestDraft } from '../diagnosis/draft.ts';
import { isBundle, openPaths } from './open-paths.ts';

/** Each way has its own fields, so that none that is out of sight takes part in a run. */
type Fields = Record<Way, RequestDraft> & { way: Way; notes: Partial<Record<Way, string>> };

export const start = new Draft<Fields>('start', {
  way: 'file',
  notes: {},
  file: draftOf({}),
  server: draftOf({}),
  runtime: { ...draftOf({ with: 'llama.cpp' }), followsModel: true },
  dumps: draftOf({}),
}).value;

/** The model that was given as a file is the one to run in a runtime. */
export function chooseWay(way: Way): void {
  const { candidate, reference } = start.file;
  if (way === 'runtime' && !start.runtime.candidate) Object.assign(start.runtime, { candidate, reference });
  start.way = way;
}

/** Chooses the runtime that the model was saved for, unless the user has chosen one, or begun to set one up. */
export async function followModel(): Promise<void> {
  const draft = start.runtime;
  const model = draft.candidate.trim();
  const isOpen = (): boolean => draft.followsModel && !draft.program && !draft.flags && !draft.provider;
  if (!model || !isOpen()) return;
  const runtime = await api.files.runtimeFor(model).catch(() => null);
  if (runtime && isOpen() && model === draft.candidate.trim()) draft.runtime = runtime;
}

/** Takes pasted text or dropped paths. Resolves to false where they have gone to another view. */
export async function take(input: string | string[], task: Task = {}): Promise<boolean> {
  const given = Array.isArray(input) && isBundle(input) ? { paths: input } : await api.files.readGiven(input, task);
  if ('paths' in given) openPaths(given.paths);
  else fill(given);
  return !('paths' in given);
}

/** A model goes to the field that still lacks one. Anything else begins its way afresh. */
function fill({ way, request, note }: Start): void {
  const earlier = start[start.way];
  const { candidate = '' } = request;
  if (way === 'file' && start.way === 'runtime' && !earlier.candidate) {
    earlier.candidate = candidate;
  } else if (way === 'file' && earlier.candidate && earlier.candidate !== candidate && !earlier.reference) {
    earlier.reference = candidate;
  } else {
    // Another model may have another source, so a reference stays only where it was given first.
    const reference = earlier.candidate ? '' : earlier.reference;
    const isOnlyRuntime = !candidate && ['file', 'runtime'].includes(start.way);
    const sides = isOnlyRuntime ? { candidate: earlier.candidate, reference: earlier.reference } : { reference };
    // The user has just given the program and its flags, and sees them before they run.
    start[way] = { ...draftOf({ ...request, ...sides }), needsConsent: false };
    start.notes[way] = note;
    start.way = way;
  }
}
