import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { IPty } from '@lydell/node-pty';
import type { LoopTask } from '../../core/investigation/actions.ts';
import { formatCommand } from '../../core/investigation/loops/command-line.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { killTree } from '../process/kill-tree.ts';
import { ownCommand } from '../process/own-command.ts';

interface ShellRequest {
  folder: string;
  env: Record<string, string>;
  columns: number;
  rows: number;
  onStart: (pty: IPty) => void;
}

/** In characters. A shell that is this far ahead of the page is made to wait. */
const MOST_PENDING = 256 * 1024;
const IS_WINDOWS = process.platform === 'win32';

async function writeLauncher(folder: string): Promise<void> {
  const { command, env } = ownCommand();
  const settings = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const script = IS_WINDOWS
    ? [
        '@echo off',
        'setlocal',
        ...settings.map((each) => `set ${each}`),
        `${formatCommand(command, 'windows')} %*`,
      ].join('\r\n')
    : ['#!/bin/sh', ...settings.map((each) => `export ${each}`), `exec ${formatCommand(command)} "$@"`].join('\n');
  await writeFile(join(folder, IS_WINDOWS ? 'faultline.cmd' : 'faultline'), `${script}\n`, { mode: 0o700 });
}

/** The shell that loops run in on Windows, so that a typed command means the same as a loop. */
function userShell(): string {
  if (IS_WINDOWS) return process.env.ComSpec ?? 'cmd.exe';
  return [process.env.SHELL, '/bin/bash'].find((path) => path && existsSync(path)) ?? '/bin/sh';
}

/** Runs the user's shell on a PTY, with `faultline` on its PATH, until it exits or is cancelled. Returns its exit code. */
export function runShell({ folder, env, columns, rows, onStart }: ShellRequest, task: LoopTask): Promise<number> {
  return withScratchFolder(async (launchers) => {
    await writeLauncher(launchers);
    const { spawn } = await import('@lydell/node-pty');
    task.signal?.throwIfAborted();
    const pathName = Object.keys(process.env).find((name) => name.toUpperCase() === 'PATH') ?? 'PATH';
    const variables: NodeJS.ProcessEnv = {
      ...process.env,
      ...env,
      [pathName]: launchers + delimiter + (process.env[pathName] ?? ''),
    };
    delete variables.ELECTRON_RUN_AS_NODE;
    const pty = spawn(userShell(), [], { name: 'xterm-256color', cwd: folder, env: variables, cols: columns, rows });
    onStart(pty);
    const drain = forwardOutput(pty, task);
    const kill = (): void => killTree(pty.pid);
    task.signal?.addEventListener('abort', kill);
    const { exitCode } = await new Promise<{ exitCode: number }>((resolve) => pty.onExit(resolve));
    task.signal?.removeEventListener('abort', kill);
    await drain();
    return exitCode;
  });
}

/** One message at a time, each with all that came meanwhile. Returns what waits for the last of them. */
function forwardOutput(pty: IPty, task: LoopTask): () => Promise<void> {
  let pending = '';
  let sending: Promise<void> | null = null;
  async function send(): Promise<void> {
    while (pending) {
      const text = pending;
      pending = '';
      pty.resume();
      await Promise.resolve(task.onOutput?.(text)).catch(() => {});
    }
    sending = null;
  }
  pty.onData((text) => {
    pending += text;
    if (pending.length > MOST_PENDING) pty.pause();
    if (pending) sending ??= send();
  });
  return async () => void (await sending);
}
