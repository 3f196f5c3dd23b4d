import { Option, type Command } from 'commander';

export function verbose(): Option {
  return new Option('--verbose', 'also print the evidence, and all that was and was not checked');
}

export function withResultOptions(command: Command): Command {
  return command.addOption(verbose());
}
