import { app, Menu, shell, type MenuItemConstructorOptions } from 'electron';
import { dataFolder } from '../../files/paths.ts';
import { showDialog } from './desktop.ts';
import type { RecentFiles } from './recent-files.ts';

interface MenuActions {
  recent: RecentFiles;
  open(paths: string[]): void;
  /** Runs one of the page's palette commands. */
  run(command: string): Promise<void>;
  refresh(): void;
}

const SEPARATOR = { type: 'separator' } as const;

export function installMenu({ recent, open, run, refresh }: MenuActions): void {
  const isMac = process.platform === 'darwin';

  /** The page hears its own shortcuts, so the menu only shows them. */
  const command = (label: string, id: string, accelerator?: string): MenuItemConstructorOptions => ({
    label,
    accelerator,
    registerAccelerator: false,
    click: () => void run(id),
  });

  const opener = (label: string, kind: 'file' | 'folder', accelerator: string): MenuItemConstructorOptions => ({
    label,
    accelerator,
    async click() {
      const path = await showDialog({ title: label, kind });
      if (path) open([path]);
    },
  });

  const recentItems: MenuItemConstructorOptions[] = [
    // A single & marks a menu's access key.
    ...recent.paths.map((path) => ({ label: path.replaceAll('&', '&&'), click: () => open([path]) })),
    SEPARATOR,
    {
      label: 'Clear Recent',
      enabled: recent.paths.length > 0,
      click() {
        recent.clear();
        refresh();
      },
    },
  ];

  const template: MenuItemConstructorOptions[] = [
    ...(isMac ? [{ role: 'appMenu' } as const] : []),
    {
      label: '&File',
      submenu: [
        command('New Diagnosis', 'diagnosis.new', 'CmdOrCtrl+Shift+D'),
        opener('Open File…', 'file', 'CmdOrCtrl+O'),
        opener('Open Folder…', 'folder', 'CmdOrCtrl+Shift+O'),
        { label: 'Open Recent', submenu: recentItems },
        SEPARATOR,
        { role: isMac ? 'close' : 'quit' },
      ],
    },
    { role: 'editMenu' },
    {
      label: '&View',
      submenu: [
        command('Commands…', 'shell.palette', 'CmdOrCtrl+K'),
        command('Side Bar', 'shell.sideBar', 'CmdOrCtrl+B'),
        command('Bottom Pane', 'shell.pane', 'CmdOrCtrl+J'),
        SEPARATOR,
        { role: 'resetZoom' },
        { role: 'zoomIn' },
        { role: 'zoomOut' },
        { role: 'togglefullscreen' },
        SEPARATOR,
        { role: 'toggleDevTools' },
      ],
    },
    // Elsewhere this menu would take Ctrl+W from the terminal and Ctrl+M from the editor.
    ...(isMac ? [{ role: 'windowMenu' } as const] : []),
    {
      role: 'help',
      submenu: [
        command('Try the Demo', 'demo.rope-theta'),
        { label: 'Show the Data Folder', click: () => void shell.openPath(dataFolder()) },
        ...(isMac ? [] : [{ label: 'About Faultline', click: showAbout }]),
      ],
    },
  ];
  Menu.setApplicationMenu(Menu.buildFromTemplate(template));
}

/** On Linux the panel shows only what it has been given. */
function showAbout(): void {
  app.setAboutPanelOptions({ applicationName: app.name, applicationVersion: app.getVersion() });
  app.showAboutPanel();
}
