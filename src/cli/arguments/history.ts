import type { Command } from 'commander';
import type { RunQuery } from '../../core/history/run.ts';
import type { ResultOptions } from '../options.ts';
import { positive } from './parsers.ts';
import { withResultOptions } from './result-options.ts';

export const RUN_ID_HELP = 'a run\'s ID or the start of it; "faultline history" lists them';

const history = (): Promise<typeof import('../commands/history.ts')> => import('../commands/history.ts');

export function addHistoryCommands(program: Command): void {
  const runs = program
    .command('history')
    .description('list, show and compare saved runs, and reclaim their disk space');
  runs
    .command('list', { isDefault: true })
    .description('list runs, newest first; plain "history" does the same')
    .argument('[text]', 'only those whose ID, title or verdict holds this')
    .option('--kind <command>', 'only runs of this command, such as diagnose, check or loop')
    .option('--limit <n>', 'how many', positive, 20)
    .option('--before <run>', 'only those older than this run')
    .action(async (text: string | undefined, query: RunQuery) => (await history()).list({ ...query, text }));
  withResultOptions(runs.command('show'))
    .description("show a run's result, and with --verbose its ledgers and environment; or export it")
    .argument('<run>', RUN_ID_HELP)
    .action(async (run: string, options: ResultOptions) => (await history()).show(run, options));
  runs
    .command('compare')
    .description('show how any two runs differ: request, environment, result, output and ledgers')
    .argument('<first>', RUN_ID_HELP)
    .argument('<second>', 'another')
    .action(async (first: string, second: string) => (await history()).compare(first, second));
  runs
    .command('delete')
    .description('delete a run that no investigation holds, with its traces')
    .argument('<run>', RUN_ID_HELP)
    .action(async (run: string) => (await history()).remove(run));
  runs
    .command('usage')
    .description('show disk use, and the budget of copies and caches')
    .action(async () => (await history()).usage());
  runs
    .command('reclaim')
    .description('delete the traces that no investigation holds, and caches not used for a day')
    .option('--runs-older-than <days>', 'also delete the runs of that age that none holds', positive)
    .action(async ({ runsOlderThan }: { runsOlderThan?: number }) => (await history()).reclaimSpace(runsOlderThan));

  program
    .command('insights')
    .description('search the lessons of closed investigations')
    .argument('[words...]', 'only those that hold all of these')
    .action(async (words: string[]) => (await history()).insights(words.join(' ')));
}
