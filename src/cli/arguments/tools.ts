import type { Command } from 'commander';

export const SHAPE_STEPS_HELP = 'such as "input 1x3x224x224" "conv out=64 kernel=7 stride=2 pad=3"';
export const TRACEBACK_FILE_HELP = 'a file that holds the traceback (default: stdin)';

const tools = (): Promise<typeof import('../commands/tools.ts')> => import('../commands/tools.ts');

export function addToolCommands(program: Command): void {
  program
    .command('traceback')
    .description('read a Python, Node or Go traceback, and show the source of each frame')
    .argument('[file]', TRACEBACK_FILE_HELP)
    .action(async (file: string | undefined) => (await tools()).traceback(file));

  program
    .command('shapes')
    .description("follow a tensor's shape through conv, pool, reshape, flatten, concat and upsample")
    .argument('<steps...>', SHAPE_STEPS_HELP)
    .action(async (steps: string[]) => (await tools()).shapes(steps.join('\n')));
}
