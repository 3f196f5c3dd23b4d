import type { RunsApi } from '../../core/api/runs.ts';
import { openHistory } from '../history/history.ts';

export function runsApi(): RunsApi {
  return {
    list: async (query) => openHistory().listRuns(query),
    get: async (id) => openHistory().requireRun(id),
  };
}
