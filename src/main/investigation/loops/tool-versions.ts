import { basename } from 'node:path';
import { execa } from 'execa';
import { wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { commandOf, type Loop } from '../../../core/investigation/loops/loop.ts';

/** Only programs known to do nothing else when asked for their version. By the program that a command starts with. */
const TOOLCHAINS: [program: RegExp, ask: string[]][] = [
  [/^(?:node|npm|npx|pnpm|yarn)$/, ['node', '--version']],
  [/^(?:pytest|pip3?|tox)$/, [process.platform === 'win32' ? 'python' : 'python3', '--version']],
  [/^go$/, ['go', 'version']],
  [/^(?:cargo|rustc)$/, ['rustc', '--version']],
  [/^(?:make|cmake|ctest|cc|gcc|clang)$/, ['cc', '--version']],
];
const SELF_DESCRIBING = /^(?:node|python[\d.]*|ruby|deno|bun|bash|git|curl)$/;
const TIMEOUT_MS = 5000;

async function versionOf([program, ...args]: string[], { folder, env }: Loop): Promise<string | undefined> {
  const options = { cwd: folder, env, timeout: TIMEOUT_MS, stdin: 'ignore', reject: false } as const;
  const { stdout } = await execa(program, args, options);
  return /v?\d+\.\d[\w.+-]*/.exec(stdout)?.[0];
}

/** The versions of git and of the toolchains that the loop's command names. */
export async function toolVersions(loop: Loop): Promise<Record<string, string>> {
  const command = commandOf(loop) ?? [];
  const programs =
    typeof command === 'string' ? command.split(/[;&|]+/).map((part) => wordsOf(part)[0] ?? '') : command.slice(0, 1);
  const questions = new Map([['git', ['git', '--version']]]);
  for (const program of programs) {
    const name = basename(program).replace(/\.(?:exe|cmd)$/i, '');
    const ask = SELF_DESCRIBING.test(name)
      ? [program, '--version']
      : TOOLCHAINS.find(([pattern]) => pattern.test(name))?.[1];
    if (ask) questions.set(basename(ask[0]), ask);
  }
  const answers = await Promise.all([...questions].map(async ([name, ask]) => [name, await versionOf(ask, loop)]));
  return Object.fromEntries(answers.filter(([, version]) => version));
}
