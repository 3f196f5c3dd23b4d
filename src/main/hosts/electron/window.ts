import { join } from 'node:path';
import { BrowserWindow, dialog, nativeTheme } from 'electron';
import { packageRoot, resourcePath } from '../../files/paths.ts';
import { showContextMenu } from './context-menu.ts';
import { fail } from './fail.ts';
import { askBeforeUnload } from './losing-work.ts';
import { APP_URL } from './scheme.ts';

/** A page that dies again this soon would only be reloaded in a loop, so the user is asked. */
const REPEATED_CRASH_MS = 30_000;
/** Chromium's code for a load that was stopped, as by closing the window. */
const ERR_ABORTED = -3;

let window: BrowserWindow | null = null;

export function currentWindow(): BrowserWindow | null {
  return window;
}

/** Brings the one window forward, making it if there is none. */
export function showWindow(): BrowserWindow {
  if (!window) {
    window = createWindow();
    return window;
  }
  if (window.isMinimized()) window.restore();
  window.focus();
  return window;
}

function createWindow(): BrowserWindow {
  const created = new BrowserWindow({
    name: 'workbench',
    windowStatePersistence: true,
    title: 'Faultline',
    icon: resourcePath('icon.png'),
    width: 1360,
    height: 860,
    minWidth: 900,
    minHeight: 560,
    // The page's --surface, so that nothing flashes before it is drawn.
    backgroundColor: nativeTheme.shouldUseDarkColors ? '#15171c' : '#ffffff',
    webPreferences: {
      preload: join(packageRoot(), 'out', 'preload', 'bridge.cjs'),
      sandbox: true,
      contextIsolation: true,
      nodeIntegration: false,
      // It would fetch dictionaries from the network.
      spellcheck: false,
      // Runs go on while the window is hidden.
      backgroundThrottling: false,
    },
  });
  created.on('closed', () => (window = null));
  created.webContents.on('context-menu', (_event, target) => showContextMenu(created, target));
  askBeforeUnload(created);
  failIfBlank(created);
  recoverFromCrashes(created);
  // The window's events say which failures matter.
  created.loadURL(APP_URL).catch(console.error);
  return created;
}

/** A window that stays empty would tell nobody why. */
function failIfBlank({ webContents }: BrowserWindow): void {
  webContents.on('preload-error', (_event, _path, error) => fail(error));
  webContents.on('did-fail-load', (_event, code, description, _url, isMainFrame) => {
    if (isMainFrame && code !== ERR_ABORTED) fail(new Error(`The workbench did not load (${description}).`));
  });
}

function recoverFromCrashes(crashing: BrowserWindow): void {
  let hasLoaded = false;
  let lastCrash = -Infinity;
  crashing.webContents.once('did-finish-load', () => (hasLoaded = true));
  crashing.webContents.on('render-process-gone', async (_event, { reason }) => {
    if (reason === 'clean-exit') return;
    if (!hasLoaded) return fail(new Error(`The window's process stopped before the workbench loaded (${reason}).`));
    const isRepeated = Date.now() - lastCrash < REPEATED_CRASH_MS;
    lastCrash = Date.now();
    crashing.setProgressBar(-1);
    if (isRepeated && !(await wantsReload(crashing, reason))) return crashing.close();
    // Loading from inside this event is not safe.
    setImmediate(() => {
      if (!crashing.isDestroyed()) crashing.webContents.reload();
    });
  });
}

async function wantsReload(crashed: BrowserWindow, reason: string): Promise<boolean> {
  const { response } = await dialog.showMessageBox(crashed, {
    type: 'error',
    message: `The window stopped again (${reason}).`,
    detail: 'Finished runs are saved. If it keeps stopping, run "faultline serve" to work in a browser.',
    buttons: ['Reload', 'Close'],
    cancelId: 1,
  });
  return response === 0;
}
