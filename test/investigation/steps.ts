import type { Action, OpenRequest } from '../../src/core/investigation/actions.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { overviewOf } from '../../src/main/investigation/overview.ts';
import { performAction } from '../../src/main/investigation/perform.ts';
import { loadInvestigation } from '../../src/main/investigation/store.ts';
import { NODE } from '../support/investigation.ts';

export async function open(request: OpenRequest) {
  const id = await openInvestigation(request, {});
  const now = () => loadInvestigation(openHistory(), id);
  const act = async (action: Action) => (await performAction(id, action, {}))[0] as any;
  const skipTo = async (...phases: ('minimise' | 'hypothesise' | 'probe' | 'fix' | 'guard' | 'close')[]) => {
    for (const phase of phases) await act({ type: 'pass', phase, reason: 'Plain from the diff.' });
  };
  return { id, now, act, skipTo, overview: () => overviewOf(openHistory(), now()) };
}

export const loopIn = (folder: string, ...args: string[]) => ({
  kind: 'command' as const,
  folder,
  command: [NODE, ...args],
});
