import type { CheckOptions, ConvertOptions } from '../options.ts';
import type { Command } from 'commander';
import { withResultOptions } from './result-options.ts';

export const MODEL_HELP = 'a folder, a file, a library ID, hf:OWNER/NAME, ollama:NAME:TAG or demo';

export function addArtifactCommands(program: Command): void {
  const check = program
    .command('check')
    .description("check a model's structure, hashes and values; exit 1 where it is damaged")
    .argument('<path>', `${MODEL_HELP}; or one shard`)
    .argument('[shards...]', 'a checksum file; or more loose shards, and their manifest or index')
    .option('--against <source>', 'compare its weights, settings and tokenizer with the model it was converted from')
    .option('--adapter <folder>', 'a LoRA adapter to merge into that source, which is then its base')
    .option('--report <file>', 'a conversion report that is kept outside the artifact');
  withResultOptions(check).action(async (path: string, shards: string[], options: CheckOptions) =>
    (await import('../commands/check.ts')).check(path, shards, options),
  );

  program
    .command('convert')
    .description('convert safetensors to RDRR or GGUF, and verify the output against its source')
    .argument('[source]', `a safetensors model: ${MODEL_HELP}`)
    .option('--to <format>', "gguf (llama.cpp's format) or rdrr (Doppler's)")
    .option('--type <type>', 'how weights are stored: F16 or Q4_K for rdrr; F16 or Q8_0 for gguf')
    .option('--out <path>', 'a folder for rdrr, a file for gguf')
    .option('--overwrite', 'replace an earlier conversion at --out, finished or not')
    .option('--clean', 'only remove the files of an interrupted conversion at --out')
    .option('--shard-size <bytes>', 'the size of each RDRR shard (default: 64 MiB)')
    .option('--config <json>', 'the same settings as inline JSON, or a file')
    .addHelpText('after', '\nExample:\n  faultline convert demo --to gguf --type Q8_0 --out demo.gguf')
    .action(async (source: string | undefined, options: ConvertOptions) =>
      (await import('../commands/convert.ts')).convert(source, options),
    );

  const commands = (): Promise<typeof import('../commands/library.ts')> => import('../commands/library.ts');
  const library = program.command('library').description('give models short IDs, which every command accepts');
  library
    .command('list', { isDefault: true })
    .description(
      'list the models, the verdict and date of their latest check, and what has changed since; plain "library" does the same',
    )
    .action(async () => (await commands()).list());
  library
    .command('add')
    .description('add a model by its path; its files stay where they are')
    .argument('<model>', MODEL_HELP)
    .option('--name <name>', "its ID, which must be free (default: made from its file's or folder's name)")
    .action(async (model: string, { name }: { name?: string }) => (await commands()).add(model, name));
  library
    .command('remove')
    .description('forget a model; only files that were streamed into the library are deleted')
    .argument('<id>', 'as "faultline library" lists it')
    .action(async (id: string) => (await commands()).remove(id));
  library
    .command('free')
    .description('delete the copies of dropped files that no model of the library or investigation needs')
    .action(async () => (await commands()).free());
}
