import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { app, dialog } from 'electron';
import { describeError } from '../../../core/errors.ts';
import { createApi } from '../../api/api.ts';
import { ApiContext } from '../../api/context.ts';
import { dataFolder } from '../../files/paths.ts';
import { Shares } from '../shares.ts';
import { WEBGPU_SWITCHES } from '../webgpu-switches.ts';
import { createDesktop } from './desktop.ts';
import { serveApi } from './ipc.ts';
import { installMenu } from './menu.ts';
import { RecentFiles } from './recent-files.ts';
import { APP_URL, registerScheme, serveScheme } from './scheme.ts';
import { lockDown } from './security.ts';
import { currentWindow, showWindow } from './window.ts';

/** The files that the command line names. Run from source, Electron's first plain argument is the app itself. */
function commandLinePaths(): string[] {
  const plain = process.argv.slice(1).filter((argument) => !argument.startsWith('-'));
  return plain.slice(process.defaultApp ? 1 : 0).map((path) => resolve(path));
}

function start(): void {
  const shares = new Shares();
  shares.baseUrl = APP_URL;
  const context = new ApiContext(shares, createDesktop());
  const recent = new RecentFiles(app.getPath('userData'));

  const refreshMenu = (): void =>
    installMenu({ recent, open, refresh: refreshMenu, run: (command) => context.emit('command', command) });

  function open(paths: string[]): void {
    for (const path of paths) recent.add(path);
    context.openPaths(paths);
    if (!app.isReady()) return;
    refreshMenu();
    showWindow();
  }

  registerScheme();
  for (const [name, ...value] of WEBGPU_SWITCHES) app.commandLine.appendSwitch(name, ...value);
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
  app.on('window-all-closed', () => process.platform === 'darwin' || app.quit());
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
      open(commandLinePaths());
    })
    .catch(fail);
}

function fail(error: unknown): void {
  console.error(error);
  // The `faultline` command shows stderr and offers the browser; an installed app has nobody to do that.
  if (app.isPackaged) dialog.showErrorBox('Faultline could not start', describeError(error).message);
  app.exit(1);
}

try {
  // The lock belongs to this folder, so there is one instance for each data folder.
  const profile = join(dataFolder(), 'window');
  mkdirSync(profile, { recursive: true });
  app.setPath('userData', profile);
  if (app.requestSingleInstanceLock({ paths: commandLinePaths() })) start();
  else app.quit();
} catch (error) {
  fail(error);
}
