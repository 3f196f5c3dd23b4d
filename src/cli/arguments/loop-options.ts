import { InvalidArgumentError, Option, type Command } from 'commander';

export interface RepetitionOptions {
  runs?: number;
  parallel?: number;
  load?: boolean;
}

export interface LoopOptions {
  symptom?: string;
  folder?: string;
  env?: string[];
  timeout?: number;
  spec?: string;
  snapshot?: string;
  against?: string;
  config?: string[];
  replay?: string;
  baseUrl?: string;
  fuzz?: string;
  seed?: number;
  tries?: number;
  sample?: string;
  http?: string;
  method?: string;
  header?: string[];
  body?: string;
  expectStatus?: number;
  expectBody?: string;
  slowerThan?: number;
  baseline?: string;
  tolerance?: number;
  ask?: string[];
}

export interface VariationOptions {
  env?: string[];
  arg?: string[];
  replace?: string[];
  patch?: string;
}

export function number(text: string): number {
  if (text.trim() === '' || !Number.isFinite(Number(text))) throw new InvalidArgumentError('It must be a number.');
  return Number(text);
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, from 1.');
  return Number(text);
}

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function withRepetition(command: Command): Command {
  return command
    .option('--runs <n>', 'how many times to run it', count)
    .option('--parallel <n>', 'how many runs go side by side', count)
    .option('--load', 'keep every core busy meanwhile');
}

export function withVariation(command: Command): Command {
  return command
    .option('--env <name=value>', 'set a variable; may be repeated', repeatable)
    .option('--arg <argument>', 'add an argument; may be repeated', repeatable)
    .option('--replace <old-and-new...>', 'swap one argument for another')
    .option('--patch <json>', "merge this into the command's --runtime-config");
}

/** Every kind of loop. The flag that names a kind comes first in its group. */
export function withLoop(command: Command, symptomFlag = '--symptom'): Command {
  return command
    .argument('[command...]', 'after --: a program and its arguments, or one quoted shell line')
    .option(`${symptomFlag} <regex>`, 'what the bug looks like in the output')
    .option('--folder <path>', 'where it runs')
    .option('--env <name=value>', 'set a variable; write ${env:NAME} anywhere for a secret', repeatable)
    .option('--timeout <seconds>', 'the time limit of one run (default: 600)', number)
    .optionsGroup('Other kinds of loop:')
    .option('--snapshot <file>', 'red where stdout differs from this file')
    .option('--against <command>', "red where stdout differs from this command's")
    .option('--config <file>', 'twice: red where the two, each put at {input}, give different output', repeatable)
    .option(
      '--replay <file>',
      'feed a capture to the command, at {input} or on stdin; or send a HAR file to --base-url',
    )
    .option('--base-url <url>', "where a HAR file's requests go")
    .addOption(
      new Option('--fuzz <generator>', 'feed seeded random inputs').choices(['text', 'integers', 'json', 'mutate']),
    )
    .option('--seed <n>', 'the first seed (default: 1)', number)
    .option('--tries <n>', 'how many inputs (default: 100)', count)
    .option('--sample <file>', 'the input that "mutate" changes')
    .option('--http <url>', 'red where this request fails')
    .option('--method <method>', 'of the request')
    .option('--header <name:value>', 'of the request; may be repeated', repeatable)
    .option('--body <text>', 'of the request')
    .option('--expect-status <code>', 'the right status (default: any below 400)', count)
    .option('--expect-body <regex>', 'what the right body holds')
    .option('--slower-than <ms>', 'red where the best of three runs takes longer', number)
    .option('--baseline <command>', 'red where it is slower than this command')
    .option('--tolerance <share>', 'how much slower than --baseline is still green (default: 0.2)', number)
    .option('--ask <question>', 'a question for a person, to which "no" is red; may be repeated', repeatable)
    .option('--spec <json>', 'a whole loop, as a report prints it')
    .optionsGroup('Options:');
}
