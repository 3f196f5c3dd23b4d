import { EventEmitter } from 'node:events';
import { vi } from 'vitest';

/** As much of the `electron` module as the shell uses. Like the real one, it refuses what comes too early or too late. */
export function fakeElectron({ hasLock = true } = {}) {
  const ready = Promise.withResolvers<null>();
  const paths = new Map<string, string>();
  const windows: BrowserWindow[] = [];
  const poppedUp: any[][] = [];
  let isReady = false;

  const only = (when: 'before' | 'after') =>
    vi.fn<(...args: any[]) => void>(() => {
      if (isReady !== (when === 'after')) throw new Error(`This can only be called ${when} the app is ready.`);
    });

  const app = Object.assign(new EventEmitter(), {
    isPackaged: false,
    isReady: () => isReady,
    whenReady: () => ready.promise,
    setPath: (name: string, path: string) => paths.set(name, path),
    getPath: (name: string) => paths.get(name),
    requestSingleInstanceLock: vi.fn(() => hasLock),
    commandLine: { appendSwitch: only('before') },
    disableDomainBlockingFor3DAPIs: only('before'),
    addRecentDocument: vi.fn(),
    clearRecentDocuments: vi.fn(),
    quit: vi.fn(),
    exit: vi.fn(),
  });

  class BrowserWindow extends EventEmitter {
    readonly options: any;
    readonly webContents = Object.assign(new EventEmitter(), {
      mainFrame: { url: '' },
      send: vi.fn(),
      reload: vi.fn(),
      setWindowOpenHandler: vi.fn(),
      printToPDF: vi.fn(async () => Buffer.from('%PDF')),
    });
    loadURL = vi.fn(async (url: string) => void (this.webContents.mainFrame.url = url));
    isMinimized = () => true;
    isDestroyed = () => false;
    restore = vi.fn();
    focus = vi.fn();
    setProgressBar = vi.fn();
    close = vi.fn(() => this.emit('closed'));
    destroy = vi.fn();

    constructor(options: object) {
      super();
      only('after')();
      this.options = options;
      windows.push(this);
      app.emit('web-contents-created', {}, this.webContents);
    }
  }

  const ipcMain = new EventEmitter();
  const module = {
    app,
    BrowserWindow,
    ipcMain,
    protocol: { registerSchemesAsPrivileged: only('before'), handle: only('after') },
    session: {
      defaultSession: { setPermissionRequestHandler: only('after'), setPermissionCheckHandler: only('after') },
    },
    Menu: {
      buildFromTemplate: (template: any[]) => Object.assign(template, { popup: () => poppedUp.push([...template]) }),
      setApplicationMenu: only('after'),
    },
    dialog: {
      showOpenDialog: vi.fn(),
      showSaveDialog: vi.fn(),
      showMessageBox: vi.fn(),
      showMessageBoxSync: vi.fn(),
      showErrorBox: vi.fn(),
    },
    nativeTheme: { shouldUseDarkColors: false },
    poppedUp,
    shell: { openPath: vi.fn() },
    // The preload's half, joined to the first window.
    contextBridge: { exposeInMainWorld: vi.fn() },
    webUtils: { getPathForFile: vi.fn() },
    ipcRenderer: {
      send(channel: string, message: unknown) {
        const sender = windows[0].webContents;
        ipcMain.emit(channel, { sender, senderFrame: sender.mainFrame }, message);
      },
      on(channel: string, listener: (event: object, message: unknown) => void) {
        windows[0].webContents.send.mockImplementation(
          (sentOn, message) => sentOn === channel && listener({}, message),
        );
      },
    },
  };

  async function becomeReady() {
    isReady = true;
    ready.resolve(null);
    await new Promise((settled) => setImmediate(settled));
  }

  return { module, windows, becomeReady };
}
