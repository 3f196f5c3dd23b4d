import { enableCompileCache } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import { Command, CommanderError, Help } from 'commander';
import { addArtifactCommands } from './arguments/artifacts.ts';
import { addDiagnosisCommands } from './arguments/diagnosis.ts';
import { addDownloadCommand } from './arguments/download.ts';
import { addHarnessCommands } from './arguments/harness.ts';
import { addHistoryCommands } from './arguments/history.ts';
import { addInvestigateCommand } from './arguments/investigate.ts';
import { addLoopCommands } from './arguments/loops.ts';
import { addToolCommands } from './arguments/tools.ts';
import { addWorkbenchCommands } from './arguments/workbench.ts';
import { ignoreClosedPipes, printFailure, usageError } from './output.ts';

// arguments/ declares what can be typed. It is loaded at every start, so from elsewhere it imports only types.
// commands/ does the work, and is loaded only for the command that runs. text/ words results for people.

const CLOSING_HELP = `
To start:
  faultline demo
  faultline check model.gguf --against hf:OWNER/NAME
  faultline diagnose model.gguf --reference hf:OWNER/NAME

A model is a folder, a file, a library ID, hf:OWNER/NAME or demo. A trace is a
recording of one run of a model, by "capture" or by another runtime.
Exit codes: 0 is green, 1 is red (a fault was found), 2 is no answer.`;

function createProgram(): Command {
  const program = new Command('faultline')
    .description('Finds where a language model first goes wrong, names the cause and proves it.')
    .option('--json', 'print one JSON object on stdout')
    .addHelpText('after', CLOSING_HELP)
    .configureHelp({ showGlobalOptions: true, subcommandTerm })
    .configureOutput({ outputError: () => {} });
  addDiagnosisCommands(program.commandsGroup('Find a fault in a model:'));
  addArtifactCommands(program.commandsGroup('Check and convert its files:'));
  addDownloadCommand(program);
  addHarnessCommands(program.commandsGroup('Run it on WebGPU:'));
  addInvestigateCommand(program.commandsGroup('Follow any bug that a command can show:'));
  addLoopCommands(program);
  addToolCommands(program);
  addHistoryCommands(program);
  addWorkbenchCommands(program.commandsGroup('The workbench, and Faultline itself:'));
  program.helpCommand('help [command]', "show a command's arguments and flags");
  throwUsageErrors(program, program.name());
  return program;
}

/** Without aliases and "[options]", which would leave a list of commands no room for its descriptions. */
function subcommandTerm(command: Command): string {
  return new Help().subcommandTerm(command).replace(/\|\S+| \[options\]/g, '');
}

/** Each points to the help of the command that was mistyped. */
function throwUsageErrors(command: Command, path: string): void {
  command.exitOverride((error) => {
    if (error.exitCode === 0) throw error;
    const problem = error.code === 'commander.help' ? 'Name a command.' : error.message.replace(/^error: /, '');
    throw usageError(`${problem}\nSee "${path} --help".`);
  });
  for (const subcommand of command.commands) throwUsageErrors(subcommand, `${path} ${subcommand.name()}`);
}

function typedArguments(): string[] {
  const [first = 'open', ...rest] = process.argv.slice(2);
  // As a flag it would also be taken out of a loop's command, as in "faultline loop node --version".
  return [first === '--version' ? 'version' : first, ...rest];
}

// The commands' code is imported later, and so comes from the cache.
enableCompileCache();
// V8 would let its space for new objects grow past 100 MB, and keep that beside a model's tensors.
setFlagsFromString('--semi-space-growth-factor=1');
ignoreClosedPipes();
try {
  // Naming the arguments also keeps commander from reading them Electron's way inside a packaged app.
  await createProgram().parseAsync(typedArguments(), { from: 'user' });
} catch (error) {
  // Commander also throws when it has printed the help that was asked for.
  if (!(error instanceof CommanderError)) printFailure(null, error);
}
