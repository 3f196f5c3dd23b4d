import type { Command } from 'commander';
import type { BisectOptions, MinimiseOptions, RunLoopOptions } from '../options.ts';
import {
  CUT_TARGET_HELP,
  INVESTIGATION_FLAG,
  withBisectRange,
  withCutUnit,
  withLoop,
  withRepetition,
} from './loop-options.ts';
import { positive } from './parsers.ts';

const loops = (): Promise<typeof import('../commands/loops.ts')> => import('../commands/loops.ts');

export function addLoopCommands(program: Command): void {
  withLoop(withRepetition(program.command('loop')))
    .description('run a command that fails for as long as a bug exists; exit 1 where it is red or flaky')
    .option(INVESTIGATION_FLAG, 'attach the run to this investigation (default: $FAULTLINE_INVESTIGATION)')
    .addHelpText('after', '\nExample:\n  faultline loop --runs 20 --symptom "timed out" -- npm test')
    .action(async (words: string[], options: RunLoopOptions) => (await loops()).loop(words, options));

  withLoop(withBisectRange(program.command('bisect')))
    .description('find the first bad commit in a temporary worktree, or the keys that break a config')
    .option('--repo <path>', 'the repository (default: this folder)')
    .option(INVESTIGATION_FLAG, 'add what is found to this investigation (default: $FAULTLINE_INVESTIGATION)')
    .option('--allow-repeats', "run it although that investigation's side effects cannot be undone")
    .addHelpText('after', '\nExample:\n  faultline bisect --good v1.2 -- npm test')
    .action(async (words: string[], options: BisectOptions) => (await loops()).bisect(words, options));

  withLoop(withCutUnit(program.command('minimise').alias('minimize')))
    .description("cut a failing command's prompt, patch or input file down to what its failure needs")
    .option('--cut <file-or-flag>', CUT_TARGET_HELP)
    .option('--runs <n>', 'how many passes make a trial green (default: 1)', positive)
    .addHelpText('after', '\nExample:\n  faultline minimise --symptom KeyError -- python load.py rows.csv')
    .action(async (words: string[], options: MinimiseOptions) => (await loops()).minimise(words, options));
}
