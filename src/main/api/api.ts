import type { Api } from '../../core/api/api.ts';
import type { ApiContext } from './context.ts';
import { diagnosisApi } from './diagnosis.ts';
import { filesApi } from './files.ts';
import { harnessApi } from './harness.ts';
import { investigationsApi } from './investigations.ts';
import { libraryApi } from './library.ts';
import { systemApi } from './system.ts';
import { terminalApi } from './terminal.ts';
import { historyApi } from './history.ts';
import { workApi } from './work.ts';

/** Each area is a plain object of functions. They run on the host's own thread, so heavy ones go through `job`. */
export function createApi(context: ApiContext): Api {
  const areas = {
    system: systemApi(context),
    files: filesApi(context),
    diagnosis: diagnosisApi(context),
    library: libraryApi(),
    history: historyApi(context),
    investigations: investigationsApi(context),
    terminal: terminalApi(context),
    harness: harnessApi(context),
  };
  return { ...areas, work: workApi(context, areas) };
}
