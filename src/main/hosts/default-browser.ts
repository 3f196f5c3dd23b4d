import { execa } from 'execa';

const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ['open'],
  win32: ['rundll32', 'url.dll,FileProtocolHandler'],
};

/** Best effort: the caller also prints an address. */
export function openInDefaultBrowser(url: string): void {
  const [program, ...args] = OPENERS[process.platform] ?? ['xdg-open'];
  execa(program, [...args, url], { stdio: 'ignore', detached: true, reject: false }).nodeChildProcess.unref();
}
