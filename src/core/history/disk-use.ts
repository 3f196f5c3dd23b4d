import { count, formatBytes } from '../wording.ts';

/** In bytes. */
export interface DiskUse {
  runs: number;
  database: number;
  traces: number;
  traceFiles: number;
  /** The rest of the data folder. */
  folders: Record<'drops' | 'downloads' | 'browser' | 'python' | 'other', number>;
  /** Of all the above: the copies and caches that are deleted, oldest first, when they pass `budget`. */
  cached: number;
  budget: number;
  /** Traces that no investigation holds, and caches that are not in use. */
  reclaimable: number;
}

export function totalUse({ database, traces, folders }: DiskUse): number {
  return Object.values(folders).reduce((sum, bytes) => sum + bytes, database + traces);
}

export function describeBudget({ cached, budget }: Pick<DiskUse, 'cached' | 'budget'>): string {
  return `${formatBytes(cached)} of a budget of ${formatBytes(budget)}`;
}

/** A folder that is empty has no value. */
export function describeDiskUse(use: DiskUse): Record<string, string> {
  const { runs, database, traces, traceFiles, folders, reclaimable } = use;
  const ifAny = (bytes: number): string => (bytes > 0 ? formatBytes(bytes) : '');
  return {
    Database: `${formatBytes(database)}, ${count(runs, 'run')}`,
    Traces: `${formatBytes(traces)}, ${count(traceFiles, 'file')}`,
    'Dropped files': ifAny(folders.drops),
    'Models from URLs': ifAny(folders.downloads),
    'Browser profiles': ifAny(folders.browser),
    Python: ifAny(folders.python),
    Other: ifAny(folders.other),
    'Copies and caches': describeBudget(use),
    Reclaimable: formatBytes(reclaimable),
  };
}
