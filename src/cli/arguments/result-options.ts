import { Option, type Command } from 'commander';
import { repeatable } from './parsers.ts';

export function verbose(): Option {
  return new Option('--verbose', 'also print the evidence, and all that was and was not checked');
}

export function withExportOptions(command: Command): Command {
  return command
    .option(
      '--export <file>',
      'write a report: .md, .html, .pdf, .json, or .xml for JUnit; may be repeated',
      repeatable,
    )
    .option('--overwrite', 'replace a file that --export names');
}

export function withResultOptions(command: Command): Command {
  return withExportOptions(command.addOption(verbose()));
}
