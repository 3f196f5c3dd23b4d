import { basename } from 'node:path';
import type { Recorded } from '../../core/history/run.ts';
import { abridge } from '../../core/integrity/abridge.ts';
import type { CheckRequest, CheckResult, CheckTask } from '../../core/integrity/check-result.ts';
import { fromHistory } from '../history/database.ts';
import { openHistory } from '../history/history.ts';
import { recordVerdict } from '../history/record-verdict.ts';
import { existingLibrary } from '../library/library.ts';
import { runCheck } from './run-check.ts';

/** `runCheck`, kept in history, and noted in the library if the model is there. */
export async function recordCheck(given: CheckRequest, task: CheckTask = {}): Promise<Recorded<CheckResult>> {
  const library = existingLibrary();
  const request = { ...given, moreShards: given.moreShards ?? fromHistory(() => library?.get(given.path))?.moreShards };
  const recorded = await recordVerdict({ kind: 'check', title: basename(request.path), request }, async () => {
    const result = await runCheck(request, task);
    const name = fromHistory(() => library?.at(result.path))?.id ?? result.name;
    const title = result.against ? `${name} against ${result.against.name}` : name;
    return { verdict: result.verdict, result, keptResult: abridge(result), title };
  });
  const { runId } = recorded;
  if (runId) fromHistory(() => library?.noteCheck(request, recorded, runId, openHistory().stampsOf(runId)));
  return recorded;
}
