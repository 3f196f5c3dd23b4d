import { Option, type Command } from 'commander';
import type { TorchBuild } from '../../core/api/python.ts';
import type { ServeOptions } from '../options.ts';
import { wholeNumber } from './parsers.ts';

const workbench = (): Promise<typeof import('../commands/workbench.ts')> => import('../commands/workbench.ts');

export function addWorkbenchCommands(program: Command): void {
  program
    .command('open')
    .description('open the workbench; plain "faultline" does the same')
    .argument('[paths...]', 'models or traces to open')
    .action(async (paths: string[]) => (await workbench()).open(paths));

  program
    .command('serve')
    .description('serve the workbench to a browser on this machine, or through an SSH tunnel')
    .argument('[paths...]', 'models or traces to open')
    .option(
      '--port <number>',
      'the port on 127.0.0.1; 0 takes any free one (default: 47810, if free)',
      wholeNumber(0, 65_535),
    )
    .option('--no-open', 'only print the address')
    .action(async (paths: string[], options: ServeOptions) => (await workbench()).serve(paths, options));

  program
    .command('doctor')
    .description('say which runtimes, Python and GPU were found, and how to get the rest')
    .action(async () => (await import('../commands/doctor.ts')).doctor());

  program
    .command('setup')
    .description('make a Python that has Transformers: "setup python"')
    .command('python')
    .description('download torch and Transformers into the data folder, replacing any that are there')
    .addOption(
      new Option('--torch <build>', "on Linux, PyPI's build is several times larger, and has CUDA")
        .choices(['cpu', 'pypi'])
        .default('cpu'),
    )
    .action(async (options: { torch: TorchBuild }) => (await import('../commands/setup.ts')).setupPython(options));

  program
    .command('version')
    .description('print the version')
    .action(async () => (await import('../commands/version.ts')).version());
}
