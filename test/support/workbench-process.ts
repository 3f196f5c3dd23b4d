import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished, vi } from 'vitest';
import { temporaryFolder } from './fixtures.ts';

const ADDRESS = /http:\/\/127\.0\.0\.1:\d+\/[\w-]{32}\//;

/** Starts a command that may come to serve the workbench, with no display unless `env` gives one. It ends with the test. */
export function startWorkbenchProcess([program, ...args]: string[], env: Record<string, string> = {}) {
  const child = spawn(program, args, {
    env: {
      ...process.env,
      FAULTLINE_HOME: temporaryFolder(),
      DISPLAY: '',
      WAYLAND_DISPLAY: '',
      SSH_CONNECTION: '1',
      ...env,
    },
  });
  const exited = once(child, 'close');
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));

  function address() {
    const printed = () => ADDRESS.exec(output)?.[0] ?? Promise.reject(new Error(`No address in:\n${output}`));
    return vi.waitFor(printed, { timeout: 100_000 });
  }
  return { exited, address, output: () => output };
}
