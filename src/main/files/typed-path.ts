import { homedir } from 'node:os';
import { join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import { packageRoot } from './paths.ts';

/** Threads inherit it, so a job reads a name as its window does. */
const WINDOW_FOLDER = 'faultline.windowFolder';

/** Where a bare or relative name is taken to be. */
export function workingFolder(): string {
  return (getEnvironmentData(WINDOW_FOLDER) as string | undefined) ?? process.cwd();
}

/** For a host of the window. `npm start` runs in Faultline's own folder, where users keep nothing: theirs is home. */
export function leaveOwnFolder(): void {
  if ((process.cwd() + sep).startsWith(packageRoot() + sep)) setEnvironmentData(WINDOW_FOLDER, homedir());
}

/** The absolute path of what was typed or pasted where no shell tidies it: in quotes, from `~`, or as a file URL. */
export function typedPath(text: string, folder = workingFolder()): string {
  const bare = text.trim().replace(/^(["'])(.*)\1$/, '$2');
  if (/^~([\\/]|$)/.test(bare)) return resolve(join(homedir(), bare.slice(1)));
  try {
    return resolve(folder, /^file:/i.test(bare) ? fileURLToPath(bare) : bare);
  } catch {
    // A URL that names no file of this machine.
    return resolve(folder, bare);
  }
}
