// A verdict never depends on the history: where that cannot be used, the verdict comes with a warning.
import { filesNamedIn } from '../../core/history/run-files.ts';
import { newId, type Recorded } from '../../core/history/run.ts';
import { trimCaches } from './caches.ts';
import { fromHistory, isHistoryError, unlessHistoryError } from './database.ts';
import { openHistory, type RunEnd, type RunStart } from './history.ts';
import { addStamps } from './run-stamps.ts';

/** Does the work, and keeps its run with stamps of the files that it judged. `work` is given the run's ID. */
export async function recordVerdict<Result extends object>(
  start: RunStart,
  work: (id: string) => Promise<RunEnd & { result: Result }>,
): Promise<Recorded<Result>> {
  const id = newId();
  const beginProblem = problemOf(() => openHistory().beginRun(start, id));
  let end: Awaited<ReturnType<typeof work>>;
  try {
    const stamps = await addStamps([], filesNamedIn(start.kind, 'request', start.request));
    end = await work(id);
    end = { ...end, stamps: await addStamps(stamps, filesNamedIn(start.kind, 'result', end.result)) };
  } catch (error) {
    if (!beginProblem) fromHistory(() => openHistory().failRun(id, error));
    throw error;
  }

  const { result } = end;
  const { warnings = [] } = result as { warnings?: string[] };
  const problem = beginProblem ?? problemOf(() => openHistory().finishRun(id, end));
  if (!problem) {
    await trimCaches(openHistory()).catch(unlessHistoryError);
    return { ...result, runId: id, warnings };
  }
  if (!beginProblem) {
    // Traces are by far the largest part, so the rest may still fit.
    const warning = `This run was saved without its traces. ${problem.message}`;
    const kept = { ...result, warnings: [warning, ...warnings] };
    if (end.traces && !problemOf(() => openHistory().finishRun(id, { ...end, result: kept, traces: {} }))) {
      return { ...kept, runId: id };
    }
    fromHistory(() => openHistory().failRun(id, problem));
  }
  return { ...result, runId: undefined, warnings: [`This run was not saved. ${problem.message}`, ...warnings] };
}

function problemOf(write: () => unknown): Error | null {
  try {
    write();
    return null;
  } catch (error) {
    if (isHistoryError(error)) return error;
    throw error;
  }
}
