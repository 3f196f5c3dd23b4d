import { InvalidArgumentError, type Command } from 'commander';

export function addOpenCommands(program: Command): void {
  program
    .command('open')
    .description('open the workbench; plain "faultline" does the same')
    .argument('[paths...]', 'models or traces to open')
    .action(async (paths: string[]) => (await import('../commands/workbench.ts')).openWorkbench(paths));

  program
    .command('serve')
    .description('serve the workbench to a browser on this machine, or through an SSH tunnel')
    .argument('[paths...]', 'models or traces to open')
    .option('--port <number>', 'the port on 127.0.0.1; 0 takes any free one', parsePort)
    .option('--no-open', 'only print the address')
    .action(async (paths: string[], options: { port?: number; open: boolean }) =>
      (await import('../commands/workbench.ts')).serveWorkbench({ paths, ...options }),
    );
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a whole number from 0 to 65535.');
}
