import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { leaves, mergePatch } from '../../../core/formats/json.ts';
import { appendWords, flagValue, mapWords, withFlag, wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { commandOf, type CommandLine, type Loop, type Variation } from '../../../core/investigation/loops/loop.ts';
import { readJsonArgument } from '../../config/read-config.ts';
import { SHELL_STYLE } from '../../process/run-process.ts';

export const PATCH_FLAG = '--runtime-config';

/** Inline JSON, or a file that is found from the loop's folder. */
export function readJsonIn(folder: string, argument: string): Promise<unknown> {
  return readJsonArgument(existsSync(resolve(folder, argument)) ? resolve(folder, argument) : argument);
}

async function withPatch(command: CommandLine, folder: string, patch: object): Promise<CommandLine> {
  const argument = flagValue(command, PATCH_FLAG);
  const existing = argument === undefined ? {} : await readJsonIn(folder, argument);
  const operations = leaves(patch).map(({ keys, value }) => {
    const path = keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    return value === null ? { op: 'remove', path } : { op: 'add', path, value };
  });
  const merged = Array.isArray(existing) ? [...existing, ...operations] : mergePatch(existing, patch);
  return withFlag(command, PATCH_FLAG, JSON.stringify(merged), SHELL_STYLE);
}

export async function vary(loop: Loop, variation: Variation | undefined): Promise<Loop> {
  if (!variation) return loop;
  const { env, args = [], replace, patch } = variation;
  let command = commandOf(loop);
  if (!command) {
    throw new FaultlineError(
      'bad-variation',
      'This loop runs no command to vary. Make the change yourself, then run it as it is.',
    );
  }
  if (replace) {
    if (!wordsOf(command).includes(replace.from)) {
      throw new FaultlineError('bad-variation', `The loop's command has no argument "${replace.from}" to replace.`);
    }
    command = mapWords(command, (word) => (word === replace.from ? replace.to : word), SHELL_STYLE);
  }
  if (patch) command = await withPatch(command, loop.folder, patch);
  return {
    ...loop,
    command: appendWords(command, args, SHELL_STYLE),
    ...(env && { env: { ...loop.env, ...env } }),
  } as Loop;
}
