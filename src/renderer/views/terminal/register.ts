import SquareTerminal from '@lucide/svelte/icons/square-terminal';
import { showPane } from '../../shell/layout.svelte.ts';
import type { Contribution } from '../../shell/registry.ts';
import { shells, type OpenShell } from './shells.svelte.ts';

export default {
  panes: [
    { id: 'terminal', title: 'Terminal', load: () => import('./TerminalPane.svelte') },
    { id: 'loops', title: 'Loop output', load: () => import('./LoopOutput.svelte') },
  ],
  commands: [
    { id: 'terminal.show', title: 'Show the terminal', icon: SquareTerminal, run: () => showPane('terminal') },
  ],
  resumers: { terminal: (shell: OpenShell, host) => shells.add({ ...shell, host }) },
} satisfies Contribution;
