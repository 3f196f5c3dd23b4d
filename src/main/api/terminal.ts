import type { IPty } from '@lydell/node-pty';
import type { TerminalApi } from '../../core/api/terminal.ts';
import { workingFolder } from '../files/typed-path.ts';
import { openHistory } from '../history/history.ts';
import { loadInvestigation } from '../investigation/store.ts';
import { killTree } from '../process/kill-tree.ts';
import { requireFolder } from '../process/run-process.ts';
import { runShell } from '../terminal/shell.ts';
import type { ApiContext } from './context.ts';

export function terminalApi(context: ApiContext): TerminalApi {
  const shells = new Map<string, IPty>();
  context.onClose(() => shells.forEach((pty) => killTree(pty.pid)));
  return {
    async run({ terminal, investigation, columns, rows }, task) {
      const folder = investigation ? loadInvestigation(openHistory(), investigation).folder : workingFolder();
      requireFolder(folder);
      const env: Record<string, string> = investigation ? { FAULTLINE_INVESTIGATION: investigation } : {};
      try {
        return await runShell({ folder, env, columns, rows, onStart: (pty) => shells.set(terminal, pty) }, task);
      } finally {
        shells.delete(terminal);
      }
    },
    write: async (terminal, input) => shells.get(terminal)?.write(input),
    resize: async (terminal, columns, rows) => shells.get(terminal)?.resize(columns, rows),
  };
}
