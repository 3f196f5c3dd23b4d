import xterm from '@xterm/xterm';
import { expect, test } from 'vitest';
import { watchCommands } from '../../src/renderer/views/terminal/last-command.ts';

/** Each exchange is what the user types, and what the shell then prints. */
async function commandsOf(exchanges: [typed: string, printed: string][], continuation = '\\') {
  const terminal = new xterm.Terminal({ cols: 20 });
  const commands: string[] = [];
  watchCommands(terminal, continuation, (command) => commands.push(command));
  for (const [typed, printed] of [['', 'ends in \\\n$ '], ...exchanges]) {
    if (typed) terminal.input(typed);
    await new Promise<void>((shown) => terminal.write(printed.replaceAll('\n', '\r\n'), shown));
  }
  return commands;
}

test('a command that is continued with a backslash is read whole, typed or pasted', async () => {
  const typed = await commandsOf([
    ['sh a-long-name-that-wraps.sh \\\r', 'sh a-long-name-that-wraps.sh \\\n> '],
    ['--one \\\r', '--one \\\n> '],
    ['> out\r', '> out\nits output\n$ '],
    ['ls\r', 'ls\n$ '],
  ]);
  expect(typed).toEqual(['sh a-long-name-that-wraps.sh --one > out', 'ls']);
  const pasted = await commandsOf([
    ['\x1b[200~sh a.sh \\\r> out\x1b[201~', 'sh a.sh \\\n> out'],
    ['\r', '\n$ '],
  ]);
  expect(pasted).toEqual(['sh a.sh > out']);
});

test('a dropped command is forgotten, and on Windows a backslash only ends a folder', async () => {
  const dropped = await commandsOf([
    ['rm \\\r', 'rm \\\n> '],
    ['\x03', '^C\n$ '],
    ['ls\r', 'ls\n$ '],
  ]);
  expect(dropped).toEqual(['ls']);
  expect(await commandsOf([['dir C:\\\r', 'dir C:\\\n$ ']], '^')).toEqual(['dir C:\\']);
});
