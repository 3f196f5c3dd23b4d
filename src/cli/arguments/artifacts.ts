import type { Command } from 'commander';

export interface CheckOptions {
  against?: string;
  report?: string;
}

export interface ConvertOptions {
  to?: string;
  type?: string;
  out?: string;
  overwrite?: boolean;
  clean?: boolean;
  shardSize?: string;
  config?: string;
}

export function addArtifactCommands(program: Command): void {
  program
    .command('check')
    .description("check a model's structure, hashes and values; exit 1 where it is damaged")
    .argument('<path>', 'a folder, a file, one shard, a library ID, hf:OWNER/NAME or demo')
    .argument('[shards...]', 'more loose shards to check with it')
    .option('--against <source>', 'compare its weights, settings and tokenizer with the model it was converted from')
    .option('--report <file>', 'a conversion report that is kept outside the artifact')
    .action(async (path: string, shards: string[], options: CheckOptions) =>
      (await import('../commands/check.ts')).runCheckCommand(path, shards, options),
    );

  program
    .command('convert')
    .description('convert safetensors to RDRR or GGUF, and verify the output against its source')
    .argument('[source]', 'a safetensors model')
    .option('--to <format>', 'rdrr or gguf')
    .option('--type <type>', 'F16 or Q4_K for rdrr; F16 or Q8_0 for gguf')
    .option('--out <path>', 'a folder for rdrr, a file for gguf')
    .option('--overwrite', 'replace an earlier conversion at --out, finished or not')
    .option('--clean', 'only remove the files of an interrupted conversion at --out')
    .option('--shard-size <bytes>', 'the size of each RDRR shard (default: 64 MiB)')
    .option('--config <json>', 'the same settings as inline JSON, or a file')
    .action(async (source: string | undefined, options: ConvertOptions) =>
      (await import('../commands/convert.ts')).runConvertCommand(source, options),
    );

  const commands = (): Promise<typeof import('../commands/library.ts')> => import('../commands/library.ts');
  const library = program.command('library').description('give models short IDs, which every command accepts');
  library
    .command('list', { isDefault: true })
    .description('list the models, and the verdict of their latest check')
    .action(async () => (await commands()).listModels());
  library
    .command('add')
    .description('add a model by its path; its files stay where they are')
    .argument('<model>')
    .option('--name <name>', 'what its ID is made from')
    .action(async (model: string, { name }: { name?: string }) => (await commands()).addModel(model, name));
  library
    .command('remove')
    .description('forget a model; only files that were streamed into the library are deleted')
    .argument('<id>')
    .action(async (id: string) => (await commands()).removeModel(id));
}
