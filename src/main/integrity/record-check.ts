import { basename } from 'node:path';
import type { CheckRequest, CheckResult, CheckTask } from '../../core/integrity/check-result.ts';
import { openHistory } from '../history/history.ts';
import { Library } from '../library/library.ts';
import { runCheck } from './run-check.ts';

/** `runCheck`, kept in history, and noted in the library if the model is there. */
export async function recordCheck(
  request: CheckRequest,
  task: CheckTask = {},
): Promise<CheckResult & { runId: string }> {
  const library = new Library();
  const moreShards = request.moreShards ?? library.get(request.path)?.moreShards;
  const { id, result } = await openHistory().recordRun(
    { kind: 'check', title: basename(request.path), request },
    async () => {
      const result = await runCheck({ ...request, moreShards }, task);
      const name = library.list().find(({ path }) => path === result.path)?.id ?? result.name;
      const title = result.against ? `${name} against ${result.against.name}` : name;
      return { verdict: result.verdict, result, title };
    },
  );
  library.noteCheck(request, result, id);
  return { ...result, runId: id };
}
