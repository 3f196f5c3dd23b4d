import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { Api } from '../../src/core/api/api.ts';
import { BRIDGE_CHANNEL } from '../../src/core/api/bridge.ts';
import { connect, remote } from '../../src/core/api/rpc.ts';
import { textChannel } from '../../src/core/api/text-channel.ts';
import { loginShellPath } from '../../src/main/hosts/electron/icon-launch.ts';
import { CONTENT_SECURITY_POLICY } from '../../src/main/hosts/site.ts';
import { webgpuSwitches } from '../../src/main/hosts/webgpu-switches.ts';
import { ensureBuilt } from '../support/build.ts';
import { fakeElectron } from '../support/fake-electron.ts';
import { temporaryFolder } from '../support/fixtures.ts';

/** Runs the shell's entry up to `ready`. */
async function launch({ args = [] as string[], home = temporaryFolder(), hasLock = true } = {}) {
  const { module, windows, becomeReady } = fakeElectron({ hasLock });
  const { argv } = process;
  onTestFinished(() => void (process.argv = argv));
  process.argv = ['faultline', ...args];
  vi.stubEnv('FAULTLINE_HOME', home);
  vi.resetModules();
  vi.doMock('electron', () => module);
  await import('../../src/main/hosts/electron/main.ts');

  /** Loads the real preload, as the page would, and connects over its bridge. */
  async function loadPage() {
    await import('../../src/preload/bridge.ts');
    const [, bridge] = module.contextBridge.exposeInMainWorld.mock.calls[0];
    const api = remote<Api>(connect(textChannel(bridge.send, bridge.listen)));
    const heard = vi.fn();
    void api.system.listen(heard, { signal: new AbortController().signal });
    await api.system.info();
    return { api, heard };
  }

  function menuItem(...labels: string[]) {
    const menu = { submenu: module.Menu.setApplicationMenu.mock.lastCall![0] };
    return labels.reduce((parent: any, label) => parent.submenu.find((item: any) => item.label === label), menu);
  }

  return { ...module, windows, becomeReady, loadPage, menuItem, home };
}

async function launchReady(options?: Parameters<typeof launch>[0]) {
  const shell = await launch(options);
  await shell.becomeReady();
  expect(shell.app.exit).not.toHaveBeenCalled();
  return { ...shell, window: shell.windows[0] };
}

const preventable = (fields = {}) => ({ preventDefault: vi.fn(), ...fields });

test('it opens one sandboxed window on a secure scheme, under the same policy as the loopback host', async () => {
  ensureBuilt('renderer');
  const { app, protocol, window, windows, home } = await launchReady();
  expect(windows).toHaveLength(1);
  expect(window.options).toMatchObject({ name: 'workbench', windowStatePersistence: true });
  expect(window.options.webPreferences).toMatchObject({
    sandbox: true,
    contextIsolation: true,
    nodeIntegration: false,
  });
  expect(app.getPath('userData')).toBe(join(home, 'window'));
  expect(app.commandLine.appendSwitch).toHaveBeenCalledWith('enable-unsafe-webgpu');
  expect(app.commandLine.appendSwitch).toHaveBeenCalledWith('force_high_performance_gpu');
  expect(protocol.registerSchemesAsPrivileged).toHaveBeenCalledExactlyOnceWith([
    { scheme: 'faultline', privileges: { standard: true, secure: true, supportFetchAPI: true, stream: true } },
  ]);

  const [, handle] = protocol.handle.mock.calls[0];
  const page = await handle(new Request(window.webContents.mainFrame.url));
  expect(page.headers.get('content-security-policy')).toBe(CONTENT_SECURITY_POLICY);
  expect(await page.text()).toContain('<title>Faultline</title>');
  expect((await handle(new Request('faultline://other/index.html'))).status).toBe(404);
});

test('the page cannot navigate, open windows or gain permissions', async () => {
  const { window, session } = await launchReady();
  const isRefused = (url: string, isMainFrame = true) => {
    const event = preventable({ url, isMainFrame });
    window.webContents.emit('will-frame-navigate', event);
    return event.preventDefault.mock.calls.length > 0;
  };
  expect(isRefused('faultline://app/#/home')).toBe(false);
  expect(isRefused('faultline://app/', false)).toBe(true);
  for (const url of ['https://other.test/', 'file:///model.gguf', 'faultline://app/files/1/'])
    expect(isRefused(url)).toBe(true);
  expect(window.webContents.setWindowOpenHandler.mock.calls[0][0]()).toEqual({ action: 'deny' });

  const reply = vi.fn();
  session.defaultSession.setPermissionRequestHandler.mock.calls[0][0](null, 'media', reply);
  expect(reply).toHaveBeenCalledWith(false);
  expect(session.defaultSession.setPermissionCheckHandler.mock.calls[0][0](null, 'geolocation')).toBe(false);
});

test("only the workbench's main frame reaches the API", async () => {
  const { ipcMain, window, loadPage } = await launchReady();
  const sender = window.webContents;
  const messages: string[] = [];
  ipcMain.on(BRIDGE_CHANNEL, (_event, message) => messages.push(message));
  const { api } = await loadPage();
  expect(await api.system.info()).toMatchObject({ host: 'electron' });

  const replay = async (senderFrame: object | null) => {
    sender.send.mockClear();
    ipcMain.emit(BRIDGE_CHANNEL, { sender, senderFrame }, messages.at(-1));
    await new Promise((settled) => setImmediate(settled));
    return sender.send.mock.calls.length;
  };
  expect(await replay(sender.mainFrame)).toBe(1);
  expect(await replay(null)).toBe(0);
  expect(await replay({ url: 'faultline://app/' })).toBe(0);
  sender.mainFrame.url = 'https://other.test/';
  expect(await replay(sender.mainFrame)).toBe(0);
});

test('files from the dock, the command line and a second instance reach the page, and are remembered', async () => {
  const shell = await launch({ args: ['--some-switch', 'a & b.gguf'] });
  shell.app.emit('open-file', preventable(), '/dock.gguf');
  await shell.becomeReady();
  const { api, heard } = await shell.loadPage();
  expect(await api.system.takeOpenedPaths()).toEqual(['/dock.gguf', resolve('a & b.gguf')]);

  shell.app.emit('second-instance', {}, [], '/', { paths: ['/second.gguf'] });
  expect(await api.system.takeOpenedPaths()).toEqual(['/second.gguf']);
  expect(heard).toHaveBeenCalledWith('pathsOpened', null);
  expect(shell.windows).toHaveLength(1);
  expect(shell.windows[0].restore).toHaveBeenCalled();

  const restarted = await launchReady({ home: shell.home });
  const labels = () => restarted.menuItem('&File', 'Open Recent').submenu.map((item: any) => item.label);
  expect(labels().slice(0, 3)).toEqual(['/second.gguf', resolve('a && b.gguf'), '/dock.gguf']);
  restarted.menuItem('&File', 'Open Recent', 'Clear Recent').click();
  expect(labels()).not.toContain('/dock.gguf');
});

test('a second instance hands over its files and quits', async () => {
  const { app, windows } = await launchReady({ args: ['model.gguf'], hasLock: false });
  expect(app.requestSingleInstanceLock).toHaveBeenCalledWith({ paths: [resolve('model.gguf')] });
  expect(app.quit).toHaveBeenCalled();
  expect(windows).toEqual([]);
});

test('menus, dialogs and the taskbar are joined to the page', async () => {
  const { dialog, window, loadPage, menuItem } = await launchReady();
  const { api, heard } = await loadPage();
  menuItem('&View', 'Commands…').click();
  await vi.waitFor(() => expect(heard).toHaveBeenCalledWith('command', 'shell.palette'));

  dialog.showOpenDialog.mockResolvedValue({ filePaths: [resolve('/models/tiny')] });
  await menuItem('&File', 'Open Folder…').click();
  expect(await api.system.takeOpenedPaths()).toEqual([resolve('/models/tiny')]);
  dialog.showSaveDialog.mockResolvedValue({ canceled: true, filePath: '' });
  expect(await api.files.showNativeDialog({ title: 'Save', kind: 'save', defaultPath: 'report.html' })).toBeNull();
  expect(dialog.showSaveDialog).toHaveBeenCalledWith(window, {
    title: 'Save',
    defaultPath: resolve('/models/report.html'),
  });

  for (const progress of [0.25, 'busy', null] as const) await api.system.showProgress(progress);
  expect(window.setProgressBar.mock.calls.flat()).toEqual([0.25, 2, -1]);
});

test('a right click offers to paste in a field, to copy a selection, and nothing elsewhere', async () => {
  const { window, poppedUp } = await launchReady();
  for (const [isEditable, canCopy] of [
    [true, false],
    [false, true],
    [false, false],
  ]) {
    window.webContents.emit('context-menu', {}, { isEditable, editFlags: { canCopy, canCut: false, canPaste: true } });
  }
  const offered = poppedUp.map((items) => items.filter((item) => item.enabled !== false).map((item) => item.role));
  expect(offered).toEqual([['paste', 'selectAll'], ['copy']]);
});

test('a document is printed in a hidden window that runs no script', async () => {
  const { protocol, windows } = await launchReady();
  const { createDesktop } = await import('../../src/main/hosts/electron/desktop.ts');
  const printing = createDesktop().printToPdf('<h1>Report</h1>');
  const document = protocol.handle.mock.calls[0][1](new Request(windows[1].webContents.mainFrame.url));
  expect(await document.text()).toBe('<h1>Report</h1>');
  expect(document.headers.get('content-security-policy')).toMatch(/^default-src 'none'(?!.*script-src)/);
  expect(String(await printing)).toBe('%PDF');
  expect(windows[1].destroy).toHaveBeenCalled();
});

test('a dead page is reloaded, but not in a loop; a dead GPU process is reported', async () => {
  const { app, dialog, window, loadPage } = await launchReady();
  const { heard } = await loadPage();
  app.emit('child-process-gone', {}, { type: 'GPU', reason: 'crashed' });
  await vi.waitFor(() => expect(heard).toHaveBeenCalledWith('gpuRestarted', null));

  window.webContents.emit('did-finish-load');
  window.webContents.emit('render-process-gone', {}, { reason: 'oom' });
  await vi.waitFor(() => expect(window.webContents.reload).toHaveBeenCalledOnce());
  dialog.showMessageBox.mockResolvedValue({ response: 1 });
  window.webContents.emit('render-process-gone', {}, { reason: 'oom' });
  await vi.waitFor(() => expect(window.close).toHaveBeenCalled());
  expect(window.webContents.reload).toHaveBeenCalledOnce();
});

test('a failure at start is printed, and ends the process with an error', async () => {
  const shell = await launch();
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  shell.protocol.handle.mockImplementation(() => {
    throw new Error('No scheme.');
  });
  await shell.becomeReady();
  expect(printed).toHaveBeenCalledWith(new Error('No scheme.'));
  expect(shell.app.exit).toHaveBeenCalledWith(1);
});

test.each([
  ['render-process-gone', [{ reason: 'launch-failed' }], 'launch-failed'],
  ['did-fail-load', [-2, 'ERR_FAILED', 'faultline://app/', true], 'ERR_FAILED'],
  ['preload-error', ['bridge.cjs', new Error('No bridge.')], 'No bridge.'],
])('a window left blank by %s ends the process with the reason', async (event, args, reason) => {
  const { app, window } = await launchReady();
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  window.webContents.emit('did-fail-load', {}, -3, 'ERR_ABORTED', 'faultline://app/', true);
  expect(app.exit).not.toHaveBeenCalled();
  window.webContents.emit(event, {}, ...args);
  expect(printed.mock.lastCall![0].message).toContain(reason);
  expect(app.exit).toHaveBeenCalledWith(1);
});

test("a menu's command waits for a page that is still loading", async () => {
  const { loadPage, menuItem } = await launchReady();
  menuItem('&File', 'New Diagnosis').click();
  const { heard } = await loadPage();
  await vi.waitFor(() => expect(heard).toHaveBeenCalledWith('command', 'diagnosis.new'));
});

test('a file given as a URL opens, even where the recent files cannot be saved', async () => {
  const [home, path] = [temporaryFolder(), resolve('my é model.gguf')];
  mkdirSync(join(home, 'window', 'recent-files.json'), { recursive: true });
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const { loadPage } = await launchReady({ home, args: [pathToFileURL(path).href] });
  expect(await (await loadPage()).api.system.takeOpenedPaths()).toEqual([path]);
});

test.runIf(process.platform === 'linux').each([
  ['x11', ':0', true, true],
  ['wayland', ':0', true, false],
  ['tty', '', true, false],
  ['wayland', ':0', false, true],
])('session %s, X display "%s", window %s: Vulkan is %s', (session, display, hasWindow, hasVulkan) => {
  vi.stubEnv('XDG_SESSION_TYPE', session).stubEnv('DISPLAY', display).stubEnv('WAYLAND_DISPLAY', 'wayland-0');
  expect(webgpuSwitches({ hasWindow }).flat().includes('Vulkan')).toBe(hasVulkan);
});

test('it asks before the page loses work, and before quitting cancels any', async () => {
  const { app, dialog, window, loadPage } = await launchReady();
  const isPrevented = (target: any, name: string, answer: number) => {
    const event = preventable();
    dialog.showMessageBoxSync.mockReturnValue(answer);
    target.emit(name, event);
    return event.preventDefault.mock.calls.length > 0;
  };
  // Here it is the page's objection that is prevented.
  expect([0, 1].map((answer) => isPrevented(window.webContents, 'will-prevent-unload', answer))).toEqual([false, true]);

  expect(isPrevented(app, 'before-quit', 0)).toBe(false);
  const { api } = await loadPage();
  const task = { signal: new AbortController().signal };
  const running = api.work.start({ id: 'a', kind: 'endless', state: null }, ['system', 'listen'], () => {}, task);
  expect([0, 1].map((answer) => isPrevented(app, 'before-quit', answer))).toEqual([true, false]);
  await api.work.cancel('a');
  await running;
  expect(isPrevented(app, 'before-quit', 0)).toBe(false);
});

test.skipIf(process.platform === 'win32')("the login shell's PATH is found among what its profile prints", async () => {
  const shell = join(temporaryFolder(), 'shell');
  writeFileSync(shell, '#!/bin/sh\nprintf Hello; PATH=/my/tools:/bin; eval "$4"; echo Goodbye\n', { mode: 0o755 });
  vi.stubEnv('SHELL', shell);
  expect(await loginShellPath()).toBe('/my/tools:/bin');
  vi.stubEnv('SHELL', `${shell}-missing`);
  expect(await loginShellPath()).toBeNull();
});
