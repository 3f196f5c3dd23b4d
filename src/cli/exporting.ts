import { describeError } from '../core/errors.ts';
import { newId, type Run } from '../core/history/run.ts';
import type { Task } from '../core/task.ts';
import { describeEnvironment } from '../main/history/environment.ts';
import type { ExportOptions } from './options.ts';
import { EXIT, printNote, type CommandOutcome } from './output.ts';

interface Judged extends CommandOutcome {
  result: { verdict: string; runId?: string };
}

/** Does the work, and writes what --export asks for, even where the work fails: CI must not find an older report. */
export async function exporting(
  { export: paths = [], overwrite }: ExportOptions,
  { kind, request }: Pick<Run, 'kind' | 'request'>,
  task: Task,
  work: () => Promise<Judged>,
): Promise<CommandOutcome> {
  if (paths.length === 0) return work();
  const { planExports, writeExports } = await import('../main/export/export-run.ts');
  const targets = paths.map((path) => ({ path, overwrite }));
  const plans = await planExports(targets, task);
  const startedAt = new Date().toISOString();

  /** The history may be unwritable, so the run is not read back from it. Returns whether all was written. */
  async function write(end: Partial<Run> & Pick<Run, 'status'>): Promise<boolean> {
    const times = { startedAt, finishedAt: new Date().toISOString() };
    const unset = { id: newId(), title: '', verdict: null, result: null, error: null, traces: [] };
    const run: Run = { kind, request, environment: describeEnvironment(), ...times, ...unset, ...end };
    try {
      for (const path of await writeExports(run, { files: 'unchanged', change: null }, plans, task)) {
        printNote(`wrote ${path}`);
      }
      return true;
    } catch (error) {
      task.onWarning?.(`The export failed. ${describeError(error).message}`);
      return false;
    }
  }

  const outcome = await work().catch(async (error: unknown) => {
    if (!task.signal?.aborted) await write({ status: 'failed', error: describeError(error) });
    throw error;
  });
  const { result } = outcome;
  const isWritten = await write({
    status: 'finished',
    verdict: result.verdict,
    request: outcome.request ?? request,
    result,
    ...(result.runId && { id: result.runId }),
  });
  return isWritten || outcome.exitCode === EXIT.red ? outcome : { ...outcome, exitCode: EXIT.noAnswer };
}
