import type { HistoryApi } from '../../core/api/history.ts';
import { compareRuns } from '../../core/history/compare-runs.ts';
import { deleteRun, diskUse } from '../history/disk-use.ts';
import { openHistory } from '../history/history.ts';
import { withFileStates } from '../history/run-stamps.ts';
import { watchHistory } from '../history/watch.ts';
import { job } from '../jobs/job.ts';
import type { ApiContext } from './context.ts';

export function historyApi(context: ApiContext): HistoryApi {
  let stopWatching: (() => void) | undefined;
  context.onClose(() => stopWatching?.());
  return {
    listRuns: async (query) => withFileStates(openHistory(), openHistory().listRuns(query)),
    getRun: async (id) => openHistory().requireRun(id),
    getState: async (id) => (await withFileStates(openHistory(), [openHistory().requireSummary(id)]))[0],
    async watch() {
      stopWatching ??= watchHistory(openHistory(), () => context.emit('historyChanged', null));
    },
    compare: async (left, right) => compareRuns(openHistory().requireRun(left), openHistory().requireRun(right)),
    deleteRun: async (id) => void deleteRun(openHistory(), id),
    exportRun: (id, targets, task) =>
      job('exportRun')(id, targets, { ...task, printToPdf: context.desktop?.printToPdf }),
    diskUse: async () => diskUse(openHistory()),
    reclaim: job('reclaim'),
  };
}
