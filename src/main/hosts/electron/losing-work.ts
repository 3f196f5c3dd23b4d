import { dialog, type BrowserWindow, type MessageBoxSyncOptions } from 'electron';
import type { ApiContext } from '../../api/context.ts';

const GO_AHEAD = 1;

function question(message: string, detail: string, verb: string): MessageBoxSyncOptions {
  return { type: 'warning', message, detail, buttons: ['Keep working', verb], defaultId: 0, cancelId: 0 };
}

/** A browser asks by itself when a page objects to being left. Electron would only ignore the reload or the close. */
export function askBeforeUnload(window: BrowserWindow): void {
  window.webContents.on('will-prevent-unload', (event) => {
    const asked = question('Work is running in this window.', 'What it has done so far would be lost.', 'Leave');
    // This overrules the page's objection.
    if (dialog.showMessageBoxSync(window, asked) === GO_AHEAD) event.preventDefault();
  });
}

/** A shell runs for as long as it is open, so it does not count. */
export function mayQuit({ keptCalls }: ApiContext): boolean {
  if (![...keptCalls.values()].some(({ isRunning, method }) => isRunning && method !== 'terminal.run')) return true;
  return dialog.showMessageBoxSync(question('Work is still running.', 'Quitting cancels it.', 'Quit')) === GO_AHEAD;
}
