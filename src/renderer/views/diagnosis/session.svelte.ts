import type { WindowRunner } from '../../../core/api/diagnosis.ts';
import type { DiagnosisRequest } from '../../../core/diagnosis/result.ts';
import { describeError } from '../../../core/errors.ts';
import { toneOf } from '../../components/tone.ts';
import { api } from '../../host/api.ts';
import { Job } from '../../shell/job.svelte.ts';
import { currentRoute, navigate } from '../../shell/navigation.svelte.ts';
import { notify } from '../../shell/toasts.svelte.ts';
import { parsePatch, prettyJson } from '../../components/text.ts';
import { changedPatch, draftOf, requestOf } from './draft.ts';
import { runInWindow } from './run-in-window.ts';
import { windowAdapter } from '../../shell/window-adapter.ts';

/** The form and the running diagnosis outlive their view, so that leaving it loses neither. */
export const session = $state({
  draft: draftOf({}),
  /** The run that the draft was taken from, or gave. */
  runId: '',
  isMappingNames: false,
  /** Whether the candidate has been running for a while on a software adapter, which the CPU would far outrun. */
  isCrawling: false,
});

export const diagnosisJob = new Job();

const CRAWLING_AFTER_MS = 8000;

const runWatched: WindowRunner = async (run, task) => {
  const hasCpuPath = (await windowAdapter)?.isSoftware && Object.keys(run.kernels).length === 0;
  const timer = hasCpuPath ? setTimeout(() => (session.isCrawling = true), CRAWLING_AFTER_MS) : undefined;
  try {
    return await runInWindow(run, task);
  } finally {
    clearTimeout(timer);
    session.isCrawling = false;
  }
};

export function loadDraft(request: Partial<DiagnosisRequest>, runId = ''): void {
  Object.assign(session, { draft: draftOf(request), runId });
  diagnosisJob.error = null;
}

export function newDiagnosis(request: Partial<DiagnosisRequest> = {}): void {
  loadDraft(request);
  navigate('diagnosis');
}

export async function runDraft(): Promise<void> {
  const { draft } = session;
  const result = await diagnosisJob.run('Diagnosing', async (task) =>
    api.diagnosis.run(requestOf($state.snapshot(draft)), runWatched, task),
  );
  if (result?.candidate.engine === 'cpu' && draft.engine === 'auto') {
    notify('This window has no WebGPU adapter, so the candidate ran on the CPU.', 'warn');
  }
  const isStillShown = currentRoute().view === 'diagnosis' && session.draft === draft;
  if (result?.runId && isStillShown) {
    session.runId = result.runId;
    navigate('diagnosis', { run: result.runId });
  } else if (result) {
    notify(`The diagnosis has ended: ${result.verdict}. It is under Runs.`, toneOf(result.verdict));
  } else if (diagnosisJob.error && !isStillShown) {
    notify(diagnosisJob.error.message, 'bad');
  } else if (diagnosisJob.error?.code === 'name-map-needed') {
    diagnosisJob.error = null;
    session.isMappingNames = true;
  }
}

export function restartOnCpu(): Promise<void> {
  session.draft.engine = 'cpu';
  return runDraft();
}

export function runRequest(request: DiagnosisRequest): Promise<void> {
  newDiagnosis(request);
  return runDraft();
}

/** Merges `change` into the editor's patch, keeping the user's other edits, and runs again. */
export async function changePatchAndRun(change: unknown): Promise<void> {
  try {
    const written = parsePatch(session.draft.patch);
    const patch = Array.isArray(written) ? await api.diagnosis.toMergePatch(written) : written;
    session.draft.patch = prettyJson(changedPatch(patch, change));
  } catch (error) {
    diagnosisJob.error = describeError(error);
    return;
  }
  await runDraft();
}
