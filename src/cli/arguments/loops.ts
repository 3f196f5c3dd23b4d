import type { Command } from 'commander';
import { count, repeatable, withLoop, withRepetition } from './loop-options.ts';

const loops = (): Promise<typeof import('../commands/loops.ts')> => import('../commands/loops.ts');
const history = (): Promise<typeof import('../commands/history.ts')> => import('../commands/history.ts');

export const INVESTIGATION_FLAG = '-i, --investigation <id>';

export function withBisectRange(command: Command): Command {
  return command
    .option('--good <revision>', 'a commit without the bug')
    .option('--bad <revision>', 'a commit with it (default: HEAD)')
    .option('--carry <path>', 'an untracked file or folder that the loop needs; may be repeated', repeatable)
    .option('--working <file>', 'in place of commits: a JSON config that works')
    .option('--failing <file>', 'and one that fails, which the command names')
    .option('--runs <n>', 'the fewest passes that make a trial good; a flaky loop gets more by itself', count);
}

export function addLoopCommands(program: Command): void {
  withLoop(withRepetition(program.command('loop')))
    .description('run a command that fails for as long as a bug exists; exit 1 where it is red or flaky')
    .option(INVESTIGATION_FLAG, 'attach the run to this investigation')
    .action(async (words, options) => (await loops()).loopCommand(words, options));

  withLoop(withBisectRange(program.command('bisect')))
    .description('find the first bad commit in a temporary worktree, or the keys that break a config')
    .option('--repo <path>', 'the repository (default: this folder)')
    .option(INVESTIGATION_FLAG, 'add what is found to this investigation')
    .action(async (words, options) => (await loops()).bisectCommand(words, options));

  withLoop(program.command('minimise').alias('minimize'))
    .description("cut a loop's prompt, patch or input file down to what its failure needs")
    .option(
      '--cut <file-or-flag>',
      'what to cut: a file, "prompt" or "runtime-config" (default: the first that it names)',
    )
    .option('--by <unit>', 'words, lines or keys')
    .option('--runs <n>', 'how many passes make a trial green', count)
    .action(async (words, options) => (await loops()).minimiseCommand(words, options));

  const runs = program
    .command('history')
    .description('list, show and compare saved runs, and reclaim their disk space');
  runs
    .command('list', { isDefault: true })
    .description('list runs, newest first')
    .argument('[text]', 'only those whose title or verdict holds this')
    .option('--kind <kind>', 'only runs of this command')
    .option('--limit <n>', 'how many', count, 20)
    .option('--before <run>', 'only older ones')
    .action(async (text, options) => (await history()).listRuns({ ...options, text }));
  runs
    .command('show')
    .description('show a run, with its ledgers and environment')
    .argument('<run>')
    .action(async (run) => (await history()).showRun(run));
  runs
    .command('compare')
    .description('show how any two runs differ: request, environment, result, output and ledgers')
    .argument('<first>')
    .argument('<second>')
    .action(async (first, second) => (await history()).compare(first, second));
  runs
    .command('usage')
    .description('show disk use')
    .action(async () => (await history()).usage());
  runs
    .command('reclaim')
    .description('delete the traces that no investigation holds')
    .option('--runs-older-than <days>', 'also such runs, from that age', count)
    .action(async ({ runsOlderThan }) => (await history()).reclaimSpace(runsOlderThan));

  program
    .command('insights')
    .description('search the lessons of closed investigations')
    .argument('[words...]')
    .action(async (words) => (await history()).insights(words.join(' ')));
  program
    .command('traceback')
    .description('read a Python, Node or Go traceback, and show the source of each frame')
    .argument('[file]', 'default: stdin')
    .action(async (file) => (await import('../commands/tools.ts')).tracebackCommand(file));
  program
    .command('shapes')
    .description('follow a shape through conv, pool, reshape, flatten, concat and upsample')
    .argument('<steps...>', 'such as "input 1x3x224x224" "conv out=64 kernel=7 stride=2 pad=3"')
    .action(async (steps) => (await import('../commands/tools.ts')).shapesCommand(steps.join('\n')));
}
