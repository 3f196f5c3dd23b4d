import type { DiagnosisApi } from './diagnosis.ts';
import type { FilesApi } from './files.ts';
import type { HarnessApi } from './harness.ts';
import type { HistoryApi, HistoryEvents } from './history.ts';
import type { InvestigationsApi } from './investigations.ts';
import type { LibraryApi } from './library.ts';
import type { SystemApi, SystemEvents } from './system.ts';
import type { TerminalApi } from './terminal.ts';
import type { WorkApi } from './work.ts';

/**
 * All that the page can ask of its host, one interface an area; `main/api/<area>.ts` implements each.
 *
 * Every method returns a promise. Arguments and results are plain data (maps, typed arrays and NaN included). A
 * function or an AbortSignal, as an argument or as a direct property of one, stays live until the call ends: so a
 * method takes a `Task` for progress and cancel, and callbacks for anything else.
 */
export interface Api {
  system: SystemApi;
  files: FilesApi;
  diagnosis: DiagnosisApi;
  library: LibraryApi;
  history: HistoryApi;
  investigations: InvestigationsApi;
  terminal: TerminalApi;
  harness: HarnessApi;
  work: WorkApi;
}

/** What the host tells every open page, unasked: each event's name, and its payload's type. */
export type ApiEvents = SystemEvents & HistoryEvents;
