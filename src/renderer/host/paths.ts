// Paths on the host's machine, which need not be the page's.
import { system } from './api.ts';

const SEPARATOR = system.platform === 'win32' ? '\\' : '/';

export function joinPath(folder: string, name: string): string {
  return folder.replace(/[\\/]?$/, SEPARATOR) + name;
}

export function baseName(path: string): string {
  return path.split(/[\\/]/).findLast(Boolean) ?? '';
}

export function folderOf(path: string): string {
  return path.replace(/[\\/][^\\/]*$/, '');
}

export function isAbsolute(path: string): boolean {
  return /^([A-Za-z]:)?[\\/]/.test(path);
}
