import type { Api } from '../../../core/api/api.ts';
import type { WindowRunner } from '../../../core/api/diagnosis.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../../../core/diagnosis/result.ts';
import { TEXT_PREFIX } from '../../../core/diagnosis/server/address.ts';
import { describeError } from '../../../core/errors.ts';
import type { Task } from '../../../core/task.ts';
import { parsePatch, prettyJson } from '../../components/text.ts';
import { toneOf } from '../../components/tone.ts';
import { api } from '../../host/api.ts';
import { freshCopies } from '../../host/drop.ts';
import { kept } from '../../host/kept.ts';
import { baseName } from '../../host/paths.ts';
import { confirm } from '../../shell/confirm.ts';
import { Job } from '../../shell/job.svelte.ts';
import { currentRoute, navigate } from '../../shell/navigation.svelte.ts';
import { notify } from '../../shell/toasts.svelte.ts';
import { windowAdapter } from '../../shell/window-adapter.ts';
import { changedPatch, requestOf, type RequestDraft } from './draft.ts';
import { beginUnsentForm, carryForm, formAt, keyOf, newForm, openedFormAt, type FormPlace } from './forms.ts';
import { runInWindow } from './run-in-window.ts';

/** A diagnosis, and the form that it was started from. */
export interface DiagnosisAttempt {
  request: DiagnosisRequest;
  place: FormPlace;
}

/** It outlives the view. */
class Session {
  /** Whose form is on screen. A run's form must have been opened, with its request, first. */
  place = $state.raw<FormPlace>({ form: '' });
  /** Where the job's error, or `unsaved`, belongs. */
  outcomePlace = $state.raw<FormPlace | null>(null);
  lastAttempt = $state.raw<DiagnosisAttempt | null>(null);
  /** The last result, where the history could not take it. */
  unsaved = $state.raw<DiagnosisResult | null>(null);
  isMappingNames = $state(false);
  /** The run that has been on a software adapter for a while, which the CPU would far outrun. */
  crawling = $state.raw<DiagnosisAttempt | null>(null);
  #form = $state.raw(formAt(this.place));

  get draft(): RequestDraft {
    return this.#form.value;
  }

  get showsOutcome(): boolean {
    return this.outcomePlace !== null && keyOf(this.outcomePlace) === keyOf(this.place);
  }

  /** `request` is that of the run, where the place is one. */
  show(place: FormPlace, request?: DiagnosisRequest): void {
    this.place = place;
    this.#form = formAt(place, request);
  }
}

export const session = new Session();
export const diagnosisJob = new Job();

const CRAWLING_AFTER_MS = 8000;
const PATH_FIELDS = ['candidate', 'reference', 'adapter', 'model', 'control'] as const;

function watchedRunner(attempt: DiagnosisAttempt): WindowRunner {
  return async (run, task) => {
    const hasCpuPath = (await windowAdapter)?.isSoftware && Object.keys(run.kernels).length === 0;
    const timer = hasCpuPath ? setTimeout(() => (session.crawling = attempt), CRAWLING_AFTER_MS) : undefined;
    try {
      return await runInWindow(run, task);
    } finally {
      clearTimeout(timer);
      if (session.crawling === attempt) session.crawling = null;
    }
  };
}

export function newDiagnosis(request: Partial<DiagnosisRequest> = {}): void {
  navigate('diagnosis', beginUnsentForm(request));
}

/** A file that was dropped on a browser is a copy, and the user may since have run their runtime again. */
async function withFreshCopies({ request, place }: DiagnosisAttempt, task: Task): Promise<DiagnosisAttempt> {
  const fields = PATH_FIELDS.filter((field) => request[field] !== undefined);
  const paths = await freshCopies(
    fields.map((field) => request[field] ?? ''),
    task,
  );
  const form = openedFormAt(place)?.value;
  const fresh = { ...request };
  for (const [index, field] of fields.entries()) {
    fresh[field] = paths[index];
    if (form && form[field].trim() === request[field]) form[field] = paths[index];
  }
  return { request: fresh, place };
}

/** Replaces any diagnosis that is running. `host` is given for one that began before a reload. */
export async function diagnose(asked: DiagnosisAttempt, host?: Api): Promise<void> {
  let attempt = asked;
  session.outcomePlace = asked.place;
  session.lastAttempt = asked;
  session.unsaved = null;
  const { candidate } = asked.request;
  const name = candidate.startsWith(TEXT_PREFIX) ? 'pasted text' : baseName(candidate);
  const result = await diagnosisJob.run(`Diagnosing ${name}`, async (task) => {
    if (!host) attempt = await withFreshCopies(asked, task);
    return (host ?? kept('diagnosis', attempt)).diagnosis.run(attempt.request, watchedRunner(attempt), task);
  });
  const isInView = currentRoute().view === 'diagnosis';
  const { error } = diagnosisJob;
  if (result) {
    announce(result, attempt);
  } else if (error && !(isInView && session.showsOutcome)) {
    notify(error.message, 'bad');
  } else if (error?.code === 'name-map-needed') {
    diagnosisJob.error = null;
    session.isMappingNames = true;
  }
}

function announce(result: DiagnosisResult, { request, place }: DiagnosisAttempt): void {
  const { runId, verdict, candidate } = result;
  if (candidate.engine === 'cpu' && (request.engine ?? 'auto') === 'auto') {
    notify('This window has no WebGPU adapter, so the candidate ran on the CPU.', 'warn');
  }
  const isAwaited = currentRoute().view === 'diagnosis' && (session.showsOutcome || session.draft.candidate === '');
  if (!runId) {
    // It can be opened from nowhere else.
    session.unsaved = result;
    navigate('diagnosis', place);
    return;
  }
  carryForm(place, runId, request);
  if (isAwaited) navigate('diagnosis', { run: runId });
  else notify(`The diagnosis has ended: ${verdict}. It is under Runs.`, toneOf(verdict));
}

async function mayStart(): Promise<boolean> {
  if (!diagnosisJob.running || diagnosisJob.cancelling) return true;
  return confirm({
    title: 'Cancel the running diagnosis?',
    text: `One runs at a time, and this has not ended: ${diagnosisJob.title}.`,
    verb: 'Cancel it and start',
  });
}

/** A stored request may be a stranger's, and its program anything. */
async function hasConsent(draft: RequestDraft): Promise<boolean> {
  if (!draft.needsConsent || !draft.runtime) return true;
  const command = `${draft.program || draft.runtime} ${draft.flags}`.trim();
  const text = `This starts a program that was saved with the run: ${command}`;
  draft.needsConsent = !(await confirm({ title: 'Start this program?', text, verb: 'Start it' }));
  return !draft.needsConsent;
}

function showMistake(error: unknown): void {
  session.outcomePlace = session.place;
  diagnosisJob.error = describeError(error);
}

export async function runDraft(): Promise<void> {
  const { place, draft } = session;
  let request: DiagnosisRequest;
  try {
    request = requestOf($state.snapshot(draft));
  } catch (error) {
    return showMistake(error);
  }
  if ((await hasConsent(draft)) && (await mayStart())) await diagnose({ request, place });
}

export function restartOnCpu({ request, place }: DiagnosisAttempt): Promise<void> {
  const form = openedFormAt(place);
  if (form) form.value.engine = 'cpu';
  return diagnose({ request: { ...request, engine: 'cpu' }, place });
}

/** In a form of its own. */
export async function runRequest(request: DiagnosisRequest): Promise<void> {
  if (!(await mayStart())) return;
  const place = newForm(request);
  session.show(place);
  navigate('diagnosis', place);
  await diagnose({ request, place });
}

/** Merges `change` into the editor's patch, keeping the user's other edits, and runs again. */
export async function changePatchAndRun(change: unknown): Promise<void> {
  const { draft } = session;
  try {
    const written = parsePatch(draft.patch);
    const patch = Array.isArray(written) ? await api.diagnosis.toMergePatch(written) : written;
    draft.patch = prettyJson(changedPatch(patch, change));
  } catch (error) {
    return showMistake(error);
  }
  await runDraft();
}
