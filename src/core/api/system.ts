import type { Dependency } from '../runtime/dependencies.ts';
import type { Task } from '../task.ts';

export interface SystemInfo {
  host: 'electron' | 'loopback';
  version: string;
  /** As Node names it: `linux`, `darwin`, `win32`. */
  platform: string;
  homeFolder: string;
  workingFolder: string;
}

export interface SystemApi {
  info(): Promise<SystemInfo>;
  /** All but the adapter, which the page knows best. */
  findDependencies(): Promise<Dependency[]>;
  /** Passes on each of the host's events until the task is cancelled. */
  listen(onEvent: (name: string, payload: unknown) => void, task: Task): Promise<void>;
  /** Files that the command line, the dock or a menu asked to open, each handed out once. */
  takeOpenedPaths(): Promise<string[]>;
  /** For the taskbar: a share from 0 to 1, `busy` where that is unknown, null when idle. */
  showProgress(progress: number | 'busy' | null): Promise<void>;
}

export interface SystemEvents {
  /** A native menu item was chosen: the ID of a palette command. */
  command: string;
  /** `takeOpenedPaths` has something new. */
  pathsOpened: null;
  /** The GPU process died, and every device with it. */
  gpuRestarted: null;
}
