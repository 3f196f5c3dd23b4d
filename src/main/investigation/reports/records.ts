import type { Investigation } from '../../../core/investigation/investigation.ts';
import { sharedRecords, type Records } from '../../../core/investigation/report/shared-records.ts';
import type { History } from '../../history/history.ts';
import { runsOf, savedInsight } from '../overview.ts';
import { redactorOf } from '../project-secrets.ts';

/** Redacted again on the way out, since a variable may have become known as a secret after it was stored. */
export function recordsToExport(history: History, investigation: Investigation): Records {
  const stored = {
    investigation,
    runs: runsOf(history, investigation),
    insight: savedInsight(history, investigation) ?? null,
  };
  return sharedRecords(redactorOf(history, investigation).value(stored));
}
