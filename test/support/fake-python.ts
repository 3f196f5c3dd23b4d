// Small Node scripts that stand in for Python and uv, on a PATH that holds nothing else.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { ROOT, temporaryFolder } from './fixtures.ts';

const scriptOf = (code: string) => `#!${process.execPath}\nconst fs = require('fs');\n${code}\n`;

export function writeProgram(path: string, code: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, scriptOf(code), { mode: 0o755 });
  return path;
}

/** For the running test, a machine with no Python, no uv and an empty data folder. */
export function bareMachine() {
  const [bin, home] = [temporaryFolder(), temporaryFolder()];
  vi.stubEnv('PATH', bin);
  vi.stubEnv('FAULTLINE_HOME', home);
  for (const name of ['FAULTLINE_PYTHON', 'VIRTUAL_ENV', 'CONDA_PREFIX']) vi.stubEnv(name, undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { bin, home };
}

export const failing = (line: string, exit: number) => `console.error(${JSON.stringify(line)}); process.exit(${exit});`;

export const LACKS_TORCH = failing("No module named 'torch'", 3);

/** A Python that starts as serve.py does, and runs `onRequest` for each request, with `send(header)` at hand. */
export const serving = (onRequest: string) => `
  import(${JSON.stringify(join(ROOT, 'src', 'main', 'python', 'messages.ts'))}).then(async (messages) => {
    const send = (header) => messages.writeMessage(process.stdout, { header, arrays: [] });
    send({ ready: true });
    const next = messages.messageReader(process.stdin);
    while (await next()) { ${onRequest} }
  });`;

/** It refuses every model in words that show that it was asked. */
export const REFUSES = serving(`send({ error: 'The stand-in has no such model' });`);

/** A uv whose environments have that Python, and which runs `onInstall` after it has begun a download. */
export const fakeUv = (python = REFUSES, onInstall = '') => `
  const args = process.argv.slice(2);
  if (args.includes('venv')) {
    fs.mkdirSync(args.at(-1) + '/bin', { recursive: true });
    fs.writeFileSync(args.at(-1) + '/bin/python', ${JSON.stringify(scriptOf(python))}, { mode: 0o755 });
  } else {
    console.error('Downloading torch (3.0MiB)\\nDownloading numpy (1.0MiB)\\n Downloaded numpy');
    ${onInstall}
  }`;

/** A Python whose environments get that uv from pip. */
export const fetchingUv = (uv: string) => `
  const args = process.argv.slice(2);
  if (args.includes('venv')) fs.cpSync(__filename, args.at(-1) + '/bin/python');
  else fs.writeFileSync(__dirname + '/uv', ${JSON.stringify(scriptOf(uv))}, { mode: 0o755 });`;
