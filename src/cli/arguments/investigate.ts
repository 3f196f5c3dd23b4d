import { Argument, Option, type Command } from 'commander';
import type { Category, InvestigationPhase, Triage } from '../../core/investigation/entries.ts';
import type { ReportFormat } from '../../core/document/document.ts';
import type { Subcommand } from '../commands/investigate.ts';
import { RUN_ID_HELP } from './history.ts';
import {
  COMMAND_HELP,
  CUT_TARGET_HELP,
  INVESTIGATION_FLAG,
  withBisectRange,
  withCutUnit,
  withLoop,
  withRepetition,
  withVariation,
} from './loop-options.ts';
import { number, positive, repeatable } from './parsers.ts';
import { SHAPE_STEPS_HELP, TRACEBACK_FILE_HELP } from './tools.ts';

// Spelled out, since the modules that hold these lists would slow every start.
const CATEGORIES: Category[] = ['data', 'logic', 'state', 'environment', 'integration'];
const SEVERITIES: Triage['severity'][] = ['critical', 'high', 'medium', 'low'];
const GATES: InvestigationPhase[] = ['loop', 'minimise', 'hypothesise', 'probe', 'fix', 'guard', 'close'];
const FORMATS: ReportFormat[] = ['markdown', 'html', 'pdf', 'json', 'bundle'];

const HYPOTHESIS_HELP = 'its number, as "show" lists it';

export function addInvestigateCommand(program: Command): void {
  const investigate = program
    .command('investigate')
    .description('take one bug from symptom to lesson; each step prints what to do next')
    .option(
      INVESTIGATION_FLAG,
      'the one to work on (default: $FAULTLINE_INVESTIGATION, or else the latest of this folder)',
    )
    .option('--allow-repeats', 'let a command with irreversible side effects run again')
    .addHelpText('after', '\nTo start:\n  faultline investigate open -- npm test');
  addOpening(investigate.commandsGroup('Open one, and see where it stands:'));
  addLoopSteps(investigate.commandsGroup('Build its loop, a command that fails for as long as the bug exists:'));
  addCauseSteps(investigate.commandsGroup('Find the cause:'));
  addFixSteps(investigate.commandsGroup('Fix it, and close:'));
  addNotes(investigate.commandsGroup('Add evidence:'));
  addUpkeep(investigate.commandsGroup('At any time:'));
  investigate.helpCommand('help [command]', "show a step's arguments and flags");
}

function add(investigate: Command, name: Subcommand, description: string): Command {
  const command = investigate.command(name).description(description);
  return command.action(async () => {
    const { runSubcommand } = await import('../commands/investigate.ts');
    await runSubcommand(name, command.args, command.optsWithGlobals());
  });
}

function withTriage(command: Command): Command {
  return command
    .option('--title <text>', 'a short name for it')
    .option('--symptom <text>', 'what goes wrong, in your words')
    .addOption(new Option('--category <category>', 'the kind of bug').choices(CATEGORIES))
    .addOption(new Option('--severity <severity>', 'how much it matters').choices(SEVERITIES))
    .option('--irreversible', 'its commands have side effects that cannot be undone: never repeat them unasked')
    .option('--no-irreversible', 'they have none, whatever their words suggest')
    .option('--tag <tag>', 'a word to find it by; may be repeated', repeatable);
}

function addOpening(investigate: Command): void {
  const open = add(investigate, 'open', 'open an investigation from a failing command, a saved run, or only a symptom');
  open.option('--run <id>', 'in place of a command: a diagnosis, check or loop that "faultline history" lists');
  withLoop(withTriage(open), '--pattern');
  add(investigate, 'list', 'list or search investigations').argument('[words...]', 'only those that hold all of these');
  add(investigate, 'show', 'show the gates, the hypotheses, the timeline and the next step');
  const triage = add(investigate, 'triage', 'change the title, symptom, category, severity, tags or folder');
  withTriage(triage).option('--folder <path>', 'the project that it is about; its loop moves there too');
}

function addLoopSteps(investigate: Command): void {
  withLoop(withRepetition(add(investigate, 'loop', 'set the loop, run it and rate it')));
  add(investigate, 'no-loop', 'record why no loop can be built')
    .argument('<tried>', 'what was tried')
    .argument('<needed>', 'what a loop would need');
  add(investigate, 'accept', "say that the loop's last failure is the bug");
  withVariation(withRepetition(add(investigate, 'run', 'run the loop')));

  const flake = add(investigate, 'flake', 'measure the failure rate, and tell the kind of flake');
  withRepetition(flake, 40).option('--suite <command>', 'also run this suite, to find a failure that depends on order');
  withVariation(add(investigate, 'pin', 'hold one thing still, to see whether a flake stops')).argument(
    '[variable]',
    'seed, clock, parallelism, fixture, network or order (default: each in turn); or a name for a change given here',
  );
  withCutUnit(add(investigate, 'minimise', "cut the loop's input down to what its failure needs"))
    .alias('minimize')
    .argument('[file-or-flag]', CUT_TARGET_HELP);
}

function addCauseSteps(investigate: Command): void {
  const bisect = add(investigate, 'bisect', 'bisect commits or config keys with the loop');
  withBisectRange(bisect).option('--slower-than <ms>', 'a commit is bad where the command takes longer', number);
  withVariation(add(investigate, 'hypothesis', 'add a hypothesis; a change given here should turn the loop green'))
    .argument('<statement>', 'what you think the cause is')
    .requiredOption('--prediction <text>', 'what would prove it wrong (required)');
  add(investigate, 'rank', 'move a hypothesis up or down the list')
    .argument('<hypothesis>', HYPOTHESIS_HELP, positive)
    .argument('<rank>', 'its new place; 1 is the likeliest', positive);
  const probe = add(investigate, 'probe', 'run the loop to test a hypothesis');
  withVariation(probe).argument('<hypothesis>', HYPOTHESIS_HELP, positive);
  add(investigate, 'judge', 'settle a hypothesis by a recorded run')
    .argument('<hypothesis>', HYPOTHESIS_HELP, positive)
    .addArgument(new Argument('<status>', 'what the run showed').choices(['confirmed', 'refuted']))
    .option('--run <id>', 'the run that settles it (default: its last probe)');
}

function addFixSteps(investigate: Command): void {
  const fix = add(investigate, 'fix', 'test a fix: the files as they are now, or a change given here');
  withVariation(fix).argument('<description>', "what it changes; also the commit message's subject");
  add(investigate, 'rethink', 'after three failed fixes: is the design wrong?').argument('<answer>', 'in your words');
  add(investigate, 'cause', 'record where the cause is, and why it fails, exists and went untested')
    .option('--file <path>', 'the file that holds the cause')
    .option('--line <n>', 'and its line', positive)
    .option('--why-fails <text>', 'why it fails')
    .option('--why-exists <text>', 'why that cause exists')
    .option('--why-untested <text>', 'why no test caught it')
    .option('--workaround <text>', 'what to do until the fix is out');
  add(investigate, 'guard', 'run a regression test without the fix and with it')
    .argument('[command...]', `${COMMAND_HELP} (default: the loop)`)
    .option('--fix-file <path>', 'a file of the fix (default: those changed, less tests); may be repeated', repeatable)
    .option('--carry <path>', 'an ignored file or folder that the test needs; may be repeated', repeatable);
  add(investigate, 'no-guard', 'record that there is no good place for a regression test').argument(
    '<reason>',
    'why not',
  );
  add(investigate, 'close', 'run the closing checks, draft the commit message and save the insight')
    .option('--suite <command>', "the wider suite (default: the project's own)")
    .addOption(new Option('--skip-suite', 'run none; the report says so').conflicts('suite'))
    .option('--why-hard <text>', 'why it was hard to see')
    .option('--tag <tag>', 'a word to find the insight by; may be repeated', repeatable);
  add(investigate, 'merge-insight', 'merge its insight into an earlier one').argument(
    '<insight>',
    'the earlier one\'s ID; "faultline insights" lists them',
  );
}

function addNotes(investigate: Command): void {
  add(investigate, 'note', 'add a note').argument('<text>', 'in quotes');
  add(investigate, 'attach', 'attach a run from history').argument('<run>', RUN_ID_HELP);
  add(investigate, 'traceback', 'add a Python, Node or Go traceback').argument('[file]', TRACEBACK_FILE_HELP);
  add(investigate, 'ledger', 'add a value to a ledger; two ledgers are compared side by side')
    .argument('<ledger>', 'a name, such as "working" or "failing"')
    .argument('<name>', "the value's name")
    .argument('<value>', 'the value, or its shape')
    .option('--origin <text>', 'where it comes from')
    .option('--transformation <text>', 'what was done to it')
    .option('--consumer <text>', 'what reads it next');
  add(investigate, 'shapes', 'add a shape calculation').argument('<steps...>', SHAPE_STEPS_HELP);
}

function addUpkeep(investigate: Command): void {
  add(investigate, 'pass', "pass over a phase's gate without meeting it")
    .addArgument(new Argument('<gate>', 'the phase').choices(GATES))
    .argument('<reason>', 'why; the report shows it');
  add(investigate, 'rollback', 'show what a reset to a commit would lose; with --yes, save that and reset')
    .argument('[revision]', 'the commit (default: HEAD)')
    .option('--yes', 'reset the checkout; "restore" undoes it');
  add(investigate, 'restore', 'undo a rollback').argument('[name]', 'what it was saved as (default: the last one)');
  add(investigate, 'report', 'print the report, or write it to a file')
    .option('--out <file>', 'the file to write: .md, .html, .pdf, .json or .faultline (a bundle)')
    .option('--overwrite', 'replace that file if it exists')
    .addOption(
      new Option(
        '--format <format>',
        'for a file with another ending; without a file, the default is markdown',
      ).choices(FORMATS),
    );
  add(investigate, 'import', 'import a bundle; none of its commands is run').argument('<bundle>', 'a .faultline file');
  add(investigate, 'delete', 'delete an investigation; its runs and its insight stay').argument(
    '<id>',
    'its ID or the start of it; "list" shows them',
  );
}
