import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { BrowserWindow, dialog } from 'electron';
import type { PathDialog } from '../../../core/api/files.ts';
import type { Desktop } from '../../api/context.ts';
import { printedDocuments, printUrl } from './scheme.ts';
import { currentWindow, showWindow } from './window.ts';

const OPEN_PROPERTIES = {
  file: ['openFile'],
  folder: ['openDirectory', 'createDirectory'],
  any: ['openFile', 'openDirectory'],
} as const;

/** What `setProgressBar` takes for each of these. */
const TASKBAR = { idle: -1, busy: 2 };

/** Without a starting place, dialogs open in Downloads. */
let lastFolder = homedir();

export function createDesktop(): Desktop {
  return { showDialog, printToPdf, showProgress };
}

function showProgress(progress: number | 'busy' | null): void {
  currentWindow()?.setProgressBar(progress === 'busy' ? TASKBAR.busy : (progress ?? TASKBAR.idle));
}

export async function showDialog({ title, kind, defaultPath = '' }: PathDialog): Promise<string | null> {
  const options = { title, defaultPath: resolve(lastFolder, defaultPath) };
  let path: string | undefined;
  if (kind === 'save') {
    path = (await dialog.showSaveDialog(showWindow(), options)).filePath;
  } else {
    const properties = [...OPEN_PROPERTIES[kind]];
    [path] = (await dialog.showOpenDialog(showWindow(), { ...options, properties })).filePaths;
  }
  if (path) lastFolder = dirname(path);
  return path || null;
}

async function printToPdf(html: string): Promise<Uint8Array> {
  const url = printUrl(randomUUID());
  const printer = new BrowserWindow({ show: false, webPreferences: { sandbox: true, spellcheck: false } });
  printedDocuments.set(url, html);
  try {
    await printer.loadURL(url);
    return await printer.webContents.printToPDF({ pageSize: 'A4', printBackground: true, preferCSSPageSize: true });
  } finally {
    printedDocuments.delete(url);
    printer.destroy();
  }
}
