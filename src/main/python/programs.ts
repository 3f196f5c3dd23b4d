// Where programs are. The current folder is never searched: it may be a downloaded model's, with anything in it.
import { accessSync, constants } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';

const IS_WINDOWS = process.platform === 'win32';
const EXTENSIONS = IS_WINDOWS ? ['.exe', '.bat', '.cmd'] : [''];

export function isExecutable(program: string): boolean {
  try {
    accessSync(program, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  return folders.flatMap((folder) => EXTENSIONS.map((extension) => join(folder, name + extension))).find(isExecutable);
}

export function inVirtualEnvironment(folder: string, name: string): string {
  return IS_WINDOWS ? join(folder, 'Scripts', `${name}.exe`) : join(folder, 'bin', name);
}

export function pythonOfConda(folder: string): string {
  return IS_WINDOWS ? join(folder, 'python.exe') : join(folder, 'bin', 'python');
}
