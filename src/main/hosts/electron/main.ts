import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { app } from 'electron';
import { createApi } from '../../api/api.ts';
import { ApiContext } from '../../api/context.ts';
import { makeFolder } from '../../files/make-folder.ts';
import { dataFolder } from '../../files/paths.ts';
import { leaveOwnFolder } from '../../files/typed-path.ts';
import { Shares } from '../shares.ts';
import { webgpuSwitches } from '../webgpu-switches.ts';
import { createDesktop } from './desktop.ts';
import { fail } from './fail.ts';
import { adoptUserEnvironment, isIconLaunch } from './icon-launch.ts';
import { serveApi } from './ipc.ts';
import { mayQuit } from './losing-work.ts';
import { installMenu } from './menu.ts';
import { RecentFiles } from './recent-files.ts';
import { APP_URL, registerScheme, serveScheme } from './scheme.ts';
import { lockDown } from './security.ts';
import { currentWindow, showWindow } from './window.ts';

/** As in electron-builder.yml. Windows joins the window to its shortcut and its recent files by this. */
const APP_ID = 'dev.faultline.app';
const PAGE_POLL_MS = 50;

/** The files that the command line names. Run from source, Electron's first plain argument is the app itself. */
function commandLinePaths(): string[] {
  const plain = process.argv.slice(1).filter((argument) => !argument.startsWith('-'));
  // Linux file managers give URLs.
  const toPath = (given: string): string => (given.startsWith('file://') ? fileURLToPath(given) : resolve(given));
  return plain.slice(process.defaultApp ? 1 : 0).map(toPath);
}

function start(firstPaths: string[]): void {
  leaveOwnFolder();
  const shares = new Shares();
  shares.baseUrl = APP_URL;
  const context = new ApiContext(shares, createDesktop());
  const recent = new RecentFiles(app.getPath('userData'));

  const refreshMenu = (): void => installMenu({ recent, open, run, refresh: refreshMenu });

  /** On macOS the menu outlives the window, and a new window's page takes a moment to listen. */
  async function run(command: string): Promise<void> {
    showWindow();
    while (currentWindow() && context.listeners.size === 0) await setTimeout(PAGE_POLL_MS);
    context.emit('command', command);
  }

  function open(paths: string[]): void {
    for (const path of paths) recent.add(path);
    context.openPaths(paths);
    if (!app.isReady()) return;
    refreshMenu();
    showWindow();
  }

  if (app.isPackaged && isIconLaunch()) adoptUserEnvironment().catch(console.error);
  if (app.isPackaged && process.platform === 'win32') app.setAppUserModelId(APP_ID);
  registerScheme();
  for (const [name, ...value] of webgpuSwitches({ hasWindow: true })) app.commandLine.appendSwitch(name, ...value);
  // Otherwise one GPU crash, which a faulty kernel can cause, switches WebGPU off until the next start.
  app.disableDomainBlockingFor3DAPIs();

  // A file dropped on the dock icon of an app that is not running arrives before `ready`.
  app.on('open-file', (event, path) => {
    event.preventDefault();
    open([path]);
  });
  app.on('second-instance', (_event, _argv, _folder, data) => open((data as { paths?: string[] } | null)?.paths ?? []));
  app.on('child-process-gone', (_event, { type, reason }) => {
    if (type === 'GPU' && reason !== 'clean-exit' && currentWindow()) context.emit('gpuRestarted', null);
  });
  app.on('window-all-closed', () => {
    if (process.platform !== 'darwin') app.quit();
  });
  app.on('before-quit', (event) => {
    if (mayQuit(context)) return;
    event.preventDefault();
    // Where closing the window began this, a new one takes the work up.
    showWindow();
  });
  app.once('will-quit', (event) => {
    event.preventDefault();
    void context.close().then(() => app.exit(0));
  });

  // Awaiting this at the top level of a module would hang.
  app
    .whenReady()
    .then(() => {
      lockDown();
      serveScheme(shares);
      serveApi(createApi(context));
      app.on('activate', () => showWindow());
      open(firstPaths);
    })
    .catch(fail);
}

try {
  // The lock belongs to this folder, so there is one instance for each data folder.
  const profile = join(dataFolder(), 'window');
  makeFolder(profile);
  app.setPath('userData', profile);
  const paths = commandLinePaths();
  if (app.requestSingleInstanceLock({ paths })) start(paths);
  else app.quit();
} catch (error) {
  fail(error);
}
