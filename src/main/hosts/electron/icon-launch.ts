// An app that is started from its icon lacks what a terminal would give its shells, loops and captures.
import { homedir } from 'node:os';
import { dirname, parse } from 'node:path';
import { execa } from 'execa';

const SHELL_TIMEOUT_MS = 10_000;
/** A profile may print anything, so the PATH is the line after this one. */
const MARKER = 'faultline-path';

/** An icon starts the app in the root folder, or in the app's own. */
export function isIconLaunch(): boolean {
  const folder = process.cwd();
  return folder === parse(folder).root || folder === dirname(process.execPath);
}

export async function adoptUserEnvironment(): Promise<void> {
  process.chdir(homedir());
  // The Dock's PATH has neither Homebrew nor the user's Python.
  if (process.platform === 'darwin') process.env.PATH = (await loginShellPath()) ?? process.env.PATH;
}

/** Null where the user's shell fails, or takes too long. */
export async function loginShellPath(): Promise<string | null> {
  const script = `echo; echo ${MARKER}; /usr/bin/printenv PATH`;
  // An interactive shell ignores SIGTERM.
  const options = { timeout: SHELL_TIMEOUT_MS, killSignal: 'SIGKILL', stdin: 'ignore', reject: false } as const;
  const { stdout } = await execa(process.env.SHELL || '/bin/zsh', ['-i', '-l', '-c', script], options);
  return new RegExp(`^${MARKER}\n(.+)`, 'm').exec(stdout)?.[1] ?? null;
}
