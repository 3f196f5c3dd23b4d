import type { InvestigationsApi } from '../../core/api/investigations.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import { openHistory } from '../history/history.ts';
import { previewRollback } from '../investigation/git/rollback.ts';
import { listInsights } from '../investigation/insights.ts';
import { overviewOf } from '../investigation/overview.ts';
import { readSource } from '../investigation/project-files.ts';
import { previewReport } from '../investigation/reports/export-report.ts';
import { listInvestigations, loadInvestigation, removeInvestigation } from '../investigation/store.ts';
import { job } from '../jobs/job.ts';
import type { ApiContext } from './context.ts';
import type { Action } from '../../core/investigation/actions.ts';

/** These only write a row, so a thread of their own would cost more than they do. */
const QUICK_ACTIONS: readonly Action['type'][] = [
  'triage',
  'note',
  'attach',
  'no-loop',
  'accept',
  'hypothesis',
  'rank',
  'judge',
  'rethink',
  'cause',
  'no-guard',
  'merge-insight',
  'pass',
  'ledger',
  'shapes',
];

function load(id: string): Investigation {
  return loadInvestigation(openHistory(), id);
}

export function investigationsApi({ desktop }: ApiContext): InvestigationsApi {
  return {
    list: async (text) => listInvestigations(openHistory(), text),
    insights: async (text) => listInsights(openHistory(), text),
    overview: async (id) => overviewOf(openHistory(), load(id)),
    open: job('openInvestigation'),
    async act(id, action, task) {
      if (QUICK_ACTIONS.includes(action.type)) {
        const { performAction } = await import('../investigation/perform.ts');
        return performAction(id, action, task);
      }
      return job('performAction')(id, action, task);
    },
    remove: async (id) => removeInvestigation(openHistory(), load(id).id),
    previewRollback: async (id, to) => previewRollback(load(id).folder, to, openHistory().redactor()),
    source: async (id, file) => readSource(load(id).loop?.folder ?? load(id).folder, file),
    previewReport,
    exportReport: (id, format, target, task) =>
      job('exportReport')(id, format, target, { ...task, printToPdf: desktop?.printToPdf }),
    importBundle: job('importBundle'),
  };
}
