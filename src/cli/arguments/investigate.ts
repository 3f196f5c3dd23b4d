import { Argument, Option, type Command } from 'commander';
import type { Action } from '../../core/investigation/actions.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import type * as Work from '../commands/investigate.ts';
import { count, number, repeatable, withLoop, withRepetition, withVariation } from './loop-options.ts';
import { INVESTIGATION_FLAG, withBisectRange } from './loops.ts';

const work = (): Promise<typeof Work> => import('../commands/investigate.ts');

/** Makes an action from a subcommand's arguments and options. `read` turns flags into loops and variations. */
type Build = (
  args: string[],
  options: Work.Options,
  read: typeof Work.read,
  investigation: Investigation,
) => Action | Promise<Action>;

function withTriage(command: Command): Command {
  return command
    .option('--title <text>')
    .option('--symptom <text>', 'what goes wrong, in your words')
    .addOption(new Option('--category <category>').choices(['data', 'logic', 'state', 'environment', 'integration']))
    .addOption(new Option('--severity <severity>').choices(['critical', 'high', 'medium', 'low']))
    .option('--irreversible', 'its commands have side effects that cannot be undone: never repeat them unasked')
    .option('--no-irreversible', 'they have none')
    .option('--tag <tag>', 'may be repeated', repeatable);
}

export function addInvestigateCommand(program: Command): void {
  const investigate = program
    .command('investigate')
    .description('take one bug from symptom to lesson; each step prints what to do next')
    .option(INVESTIGATION_FLAG, 'default: $FAULTLINE_INVESTIGATION, or else the latest one in this folder')
    .option('--allow-repeats', 'let a command with irreversible side effects run more than once');

  function step(usage: string, description: string, build: Build): Command {
    return investigate
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        await (
          await work()
        ).act(this.optsWithGlobals(), (...context) =>
          build(this.processedArgs.flat(), this.optsWithGlobals(), ...context),
        );
      });
  }

  function command(
    usage: string,
    description: string,
    name: 'open' | 'list' | 'show' | 'report' | 'importFile' | 'remove' | 'rollback',
  ): Command {
    return investigate
      .command(usage)
      .description(description)
      .action(async function (this: Command) {
        await (await work())[name](this.args, this.optsWithGlobals());
      });
  }

  withLoop(
    withTriage(command('open', 'open one: from a failing command, a saved run, or only a symptom', 'open')),
    '--pattern',
  ).option('--run <id>', 'a diagnosis, check or loop in history');
  command('list [words...]', 'list or search investigations', 'list');
  command('show', 'show the gates, the hypotheses, the timeline and the next step', 'show');
  addLoopSteps(step);
  addCauseSteps(step);
  addNotes(step);
  command(
    'rollback [revision]',
    'show what a reset to a commit (default: HEAD) would lose; with --yes, save that and reset',
    'rollback',
  ).option('--yes', 'do it');
  step('restore [name]', 'undo a rollback (default: the last)', ([savedAs = '']) => ({ type: 'restore', savedAs }));
  command('report', 'print the report, or write it to a file', 'report')
    .option('--out <file>', 'its ending chooses the format: .md, .html, .pdf, .json or .faultline (a bundle)')
    .addOption(new Option('--format <format>').choices(['markdown', 'html', 'pdf', 'json', 'bundle']));
  command('import <bundle>', 'import a bundle; none of its commands is run', 'importFile');
  command('delete <id>', 'delete one; its runs and its insight stay', 'remove');
}

type Step = (usage: string, description: string, build: Build) => Command;

function addLoopSteps(step: Step): void {
  withTriage(
    step('triage', 'change the symptom, category, severity or folder', (_, options, read) => ({
      type: 'triage',
      triage: read.triage(options),
    })),
  ).option('--folder <path>');
  withLoop(
    withRepetition(
      step('loop', 'set the loop, run it and rate it', async (words, options, read, { folder }) => {
        return {
          type: 'set-loop',
          loop: await read.loop(words, options, folder),
          repetition: read.repetition(options),
        };
      }),
    ),
  );
  step('no-loop <tried> <needed>', 'record why no loop can be built', ([tried, needed]) => ({
    type: 'no-loop',
    tried,
    needed,
  }));
  step('accept', "say that the loop's last failure is the bug", () => ({ type: 'accept' }));
  withVariation(
    withRepetition(
      step('run', 'run the loop', async (_, options, read) => ({
        type: 'run',
        repetition: read.repetition(options),
        variation: await read.variation(options),
      })),
    ),
  );
  withRepetition(
    step('flake', 'measure the failure rate (40 runs), and tell the kind of flake', (_, options, read) => ({
      type: 'flake',
      repetition: read.repetition(options),
      suite: options.suite,
    })),
  ).option('--suite <command>', 'also run it in its suite');
  withVariation(
    step(
      'pin [variable]',
      'pin seed, clock, parallelism, fixture, network or order (default: each in turn), or your own',
      async ([variable], options, read) => {
        return { type: 'pin', variable, variation: await read.variation(options) };
      },
    ),
  );
  step('minimise [file-or-flag]', "cut the loop's input down", ([name], options, read, { loop }) => ({
    type: 'minimise',
    target: loop ? read.cutTarget(loop, name, options.by) : undefined,
  }))
    .alias('minimize')
    .option('--by <unit>', 'words, lines or keys');
  withBisectRange(
    step('bisect', 'bisect commits or config keys with the loop', (_, options, read) => ({
      type: 'bisect',
      range: { ...read.range(options), slowerThanMs: options.slowerThan },
      runs: options.runs,
    })),
  ).option('--slower-than <ms>', 'a commit is bad where the command takes longer', number);
}

function addCauseSteps(step: Step): void {
  withVariation(
    step(
      'hypothesis <statement>',
      'add a hypothesis; a change given here should turn the loop green',
      async ([statement], options, read) => {
        return {
          type: 'hypothesis',
          hypothesis: { statement, prediction: options.prediction ?? '', probe: await read.variation(options) },
        };
      },
    ),
  ).requiredOption('--prediction <text>', 'what would prove it wrong');
  step('rank <hypothesis> <rank>', 'move a hypothesis', ([hypothesis, rank]) => ({
    type: 'rank',
    hypothesis: Number(hypothesis),
    rank: Number(rank),
  }));
  withVariation(
    step('probe <hypothesis>', 'run the loop to test a hypothesis', async ([hypothesis], options, read) => {
      return { type: 'probe', hypothesis: Number(hypothesis), variation: await read.variation(options) };
    }),
  );
  step('judge <hypothesis>', 'settle a hypothesis by a recorded run', ([hypothesis, status], { run }) => {
    return { type: 'judge', hypothesis: Number(hypothesis), status: status as 'confirmed' | 'refuted', runId: run };
  })
    .addArgument(new Argument('<status>').choices(['confirmed', 'refuted']))
    .option('--run <id>', 'default: its last probe');
  withVariation(
    step(
      'fix <description>',
      'test a fix: the files as they are now, or a change given here',
      async ([description], options, read) => {
        return { type: 'fix', description, variation: await read.variation(options) };
      },
    ),
  );
  step('rethink <answer>', 'after three failed fixes: is the design wrong?', ([answer]) => ({
    type: 'rethink',
    answer,
  }));
  step(
    'cause',
    "record the cause's place and the three whys",
    (_, { file, line, whyFails, whyExists, whyUntested, workaround }) => {
      return { type: 'cause', cause: { file, line, whyFails, whyExists, whyUntested, workaround } };
    },
  )
    .option('--file <path>')
    .option('--line <n>', '', count)
    .option('--why-fails <text>', 'why it fails')
    .option('--why-exists <text>', 'why that cause exists')
    .option('--why-untested <text>', 'why no test caught it')
    .option('--workaround <text>');
  step(
    'guard [command...]',
    'run a regression test (default: the loop) without the fix and with it',
    (words, { fixFile, carry }, read) => {
      return { type: 'guard', test: words.length > 0 ? read.command(words) : undefined, fixFiles: fixFile, carry };
    },
  )
    .option('--fix-file <path>', 'a file of the fix (default: those changed, less tests); may be repeated', repeatable)
    .option('--carry <path>', 'an ignored file or folder that the test needs; may be repeated', repeatable);
  step('no-guard <reason>', 'record that there is no good place for a regression test', ([reason]) => ({
    type: 'no-guard',
    reason,
  }));
  step(
    'close',
    'run the closing checks, draft the commit message and save the insight',
    (_, { suite, skipSuite, whyHard, tag }) => {
      return { type: 'close', suite: skipSuite ? null : suite, insight: { whyHard, tags: tag } };
    },
  )
    .option('--suite <command>', "the wider suite (default: the project's own)")
    .option('--skip-suite', 'run none; the report says so')
    .option('--why-hard <text>', 'why it was hard to see')
    .option('--tag <tag>', 'for the insight; may be repeated', repeatable);
  step('merge-insight <insight>', 'merge its insight into an earlier one', ([into]) => ({
    type: 'merge-insight',
    into,
  }));
  step('pass', 'pass over a gate; the report shows the reason', ([phase, reason]) => ({
    type: 'pass',
    phase: phase as 'loop',
    reason,
  }))
    .addArgument(new Argument('<gate>').choices(['loop', 'minimise', 'hypothesise', 'probe', 'fix', 'guard', 'close']))
    .argument('<reason>');
}

function addNotes(step: Step): void {
  step('note <text>', 'add a note', ([text]) => ({ type: 'note', text }));
  step('attach <run>', 'attach a run from history', ([runId]) => ({ type: 'attach', runId }));
  step('traceback [file]', 'add a traceback (default: from stdin)', async ([file], _, read) => ({
    type: 'traceback',
    text: await read.text(file),
  }));
  step(
    'ledger <ledger> <name> <value>',
    'add a value to a ledger',
    ([ledger, name, value], { origin, transformation, consumer }) => {
      return { type: 'ledger', ledger, row: { name, value, origin, transformation, consumer } };
    },
  )
    .option('--origin <text>')
    .option('--transformation <text>')
    .option('--consumer <text>');
  step('shapes <steps...>', 'add a shape calculation', (steps) => ({ type: 'shapes', text: steps.join('\n') }));
}
