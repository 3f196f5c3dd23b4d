import type { Command } from 'commander';

export function addDownloadCommand(program: Command): void {
  program
    .command('download')
    .description('download a model from Hugging Face, and replace any damaged file of the cached copy')
    .argument('<model>', 'hf:OWNER/NAME, or the path or library ID of an earlier download')
    .action(async (model: string) => (await import('../commands/download.ts')).download(model));
}
