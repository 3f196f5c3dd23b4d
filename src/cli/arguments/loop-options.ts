import { Option, type Command } from 'commander';
import { number, positive, repeatable, wholeNumber } from './parsers.ts';

// Groups of flags that `investigate` shares with `loop`, `bisect` and `minimise`. read-options.ts reads them.

export const INVESTIGATION_FLAG = '-i, --investigation <id>';
export const COMMAND_HELP = 'after --: a program and its arguments, or one quoted shell line';
export const CUT_TARGET_HELP =
  'what to cut: a file, "prompt" or "runtime-config" (default: the first that the command has)';

export function withRepetition(command: Command, defaultRuns?: number): Command {
  return command
    .option('--runs <n>', `how many times to run it${defaultRuns ? ` (default: ${defaultRuns})` : ''}`, positive)
    .option('--parallel <n>', 'how many runs go side by side', positive)
    .option('--load', 'keep every core busy meanwhile, which makes races common');
}

export function withVariation(command: Command): Command {
  return command
    .option('--env <name=value>', 'set a variable; may be repeated', repeatable)
    .option('--arg <argument>', "add an argument to the loop's command; may be repeated", repeatable)
    .option('--replace <old-and-new...>', 'swap one of its arguments for another: --replace OLD NEW')
    .option('--patch <json>', 'merge this into its --runtime-config');
}

export function withBisectRange(command: Command): Command {
  return command
    .option('--good <revision>', 'a commit without the bug')
    .option('--bad <revision>', 'a commit with it (default: HEAD)')
    .option('--carry <path>', 'an untracked file or folder that the loop needs; may be repeated', repeatable)
    .option('--working <file>', 'in place of commits: a JSON config that works')
    .option('--failing <file>', 'and one that fails, which the command names')
    .option(
      '--runs <n>',
      'the fewest passes that make a trial good; over commits, a flaky loop gets more by itself',
      positive,
    );
}

export function withCutUnit(command: Command): Command {
  const description = 'the parts to cut it into (default: words of a prompt, keys of JSON, else lines)';
  return command.addOption(new Option('--by <unit>', description).choices(['words', 'lines', 'keys']));
}

/** Every kind of loop. The flag that chooses a kind comes before that kind's settings. */
export function withLoop(command: Command, symptomFlag = '--symptom'): Command {
  return command
    .argument('[command...]', COMMAND_HELP)
    .option(`${symptomFlag} <regex>`, 'what the bug looks like in the output; a match is red, whatever the exit code')
    .option('--folder <path>', 'the folder that it runs in')
    .option('--env <name=value>', 'set a variable; write ${env:NAME} anywhere for a secret', repeatable)
    .option('--timeout <seconds>', 'the time limit of one run (default: 600)', number)
    .optionsGroup('To compare its output:')
    .option('--snapshot <file>', 'red where stdout differs from this file')
    .option('--against <command>', "red where stdout differs from this command's")
    .option(
      '--config <file>',
      'give it twice: each is put where the command says {input}, and stdout is compared',
      repeatable,
    )
    .optionsGroup('To feed it input, at {input} or on stdin:')
    .option('--replay <file>', 'a captured input; or, with no command, a HAR file')
    .option('--base-url <url>', "where the HAR file's requests go")
    .addOption(new Option('--fuzz <generator>', 'seeded random inputs').choices(['text', 'integers', 'json', 'mutate']))
    .option('--seed <n>', 'the seed of the first (default: 1)', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option('--tries <n>', 'how many to try (default: 100)', positive)
    .option('--sample <file>', 'the input that "mutate" changes')
    .optionsGroup('To time it:')
    .option('--slower-than <ms>', 'red where the best of three runs takes longer', number)
    .option('--baseline <command>', 'red where it is slower than this command')
    .option('--tolerance <share>', 'how much slower than --baseline is still green (default: 0.2)', number)
    .optionsGroup('In place of a command:')
    .option('--http <url>', 'red where this request fails')
    .option('--method <method>', 'its method (default: GET, or POST with a body)')
    .option('--header <name:value>', 'one of its headers; may be repeated', repeatable)
    .option('--body <text>', 'its body')
    .option('--expect-status <code>', 'the right status (default: any below 400)', positive)
    .option('--expect-body <regex>', 'what the right response holds')
    .option('--ask <question>', 'a question for a person, to which "no" is red; may be repeated', repeatable)
    .option('--spec <json>', 'a whole loop, as a report prints it')
    .optionsGroup('Options:');
}
