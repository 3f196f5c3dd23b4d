import { resolve } from 'node:path';
import { execa } from 'execa';
import { describeError } from '../../core/errors.ts';
import { leaveOwnFolder } from '../../main/files/typed-path.ts';
import { openInDefaultBrowser } from '../../main/hosts/default-browser.ts';
import { hasDisplay, runElectron } from '../../main/hosts/launch-electron.ts';
import { startLoopbackHost, type LoopbackHost } from '../../main/hosts/loopback.ts';
import type { ServeOptions } from '../options.ts';
import { EXIT, runCommand, STOP_SIGNALS, wantsJson } from '../output.ts';

/** The browser keeps layout and cached models for each origin, so the same port is taken whenever it is free. */
const USUAL_PORT = 47_810;

function say(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** The Electron window; failing that, the same workbench in a browser. */
export async function open(paths: string[]): Promise<void> {
  if (hasDisplay()) {
    const problem = await runElectron(paths, say);
    if (!problem) return;
    say(`${problem}\n\nServing the same workbench to your browser instead.`);
  } else {
    say("There is no display, so Electron's window cannot open. Serving the same workbench to a browser instead.");
    if (!wantsJson()) await printDemo();
  }
  await serve(paths, { open: true });
}

async function printDemo(): Promise<void> {
  say("First, the demo's diagnosis:\n");
  await execa(process.execPath, [process.argv[1], 'demo'], { stdio: 'inherit', reject: false });
  say('');
}

/** Prints the address, and leaves the host running until the process is told to stop. */
export async function serve(paths: string[], { port, open: opensBrowser }: ServeOptions): Promise<void> {
  await runCommand({ paths, port }, async () => {
    leaveOwnFolder();
    const host = await listen(port);
    host.context.openPaths(paths.map((path) => resolve(path)));
    for (const signal of ['SIGINT', ...STOP_SIGNALS]) {
      process.once(signal, () => host.close().then(() => process.exit()));
    }
    if (opensBrowser && hasDisplay()) openInDefaultBrowser(host.oneTimeUrl());
    return { result: { url: host.url }, exitCode: EXIT.green, text: () => describe(host.url) };
  });
}

async function listen(port: number | undefined): Promise<LoopbackHost> {
  try {
    return await startLoopbackHost(port ?? USUAL_PORT);
  } catch (error) {
    if (port === undefined && describeError(error).code === 'port-in-use') return startLoopbackHost();
    throw error;
  }
}

function describe(url: string): string {
  const { host, port } = new URL(url);
  return [
    `The workbench is at ${url}`,
    'Keep the address to yourself: it can run commands as you. Ctrl+C stops it.',
    `From another machine, first run there: ssh -N -L ${port}:${host} THIS-MACHINE`,
  ].join('\n');
}
