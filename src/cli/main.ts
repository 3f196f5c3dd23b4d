import { enableCompileCache } from 'node:module';
import { Command, CommanderError } from 'commander';
import { FaultlineError } from '../core/errors.ts';
import { addArtifactCommands } from './arguments/artifacts.ts';
import { addDiagnosisCommands } from './arguments/diagnosis.ts';
import { addOpenCommands } from './arguments/workbench.ts';
import { addHarnessCommands } from './arguments/harness.ts';
import { addInvestigateCommand } from './arguments/investigate.ts';
import { addLoopCommands } from './arguments/loops.ts';
import { printFailure } from './output.ts';

// The commands' code is imported later, and so comes from the cache.
enableCompileCache();

const program = new Command('faultline')
  .description('Finds where a language model first goes wrong, names the cause and proves it.')
  .option('--json', 'print one JSON object on stdout')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => {} })
  .exitOverride();

// Each file in commands/ declares its arguments, and imports what does the work only when it runs.
addDiagnosisCommands(program);
addArtifactCommands(program);
addOpenCommands(program);
addHarnessCommands(program);
addInvestigateCommand(program);
addLoopCommands(program);

try {
  // Naming the arguments also keeps commander from reading them Electron's way inside a packaged app.
  await program.parseAsync(process.argv.length > 2 ? process.argv.slice(2) : ['open'], { from: 'user' });
} catch (error) {
  if (!(error instanceof CommanderError)) {
    printFailure(null, error);
  } else if (error.exitCode !== 0) {
    const problem = error.code === 'commander.help' ? 'Name a command.' : error.message.replace(/^error: /, '');
    printFailure(null, new FaultlineError('usage', `${problem}\nRun "faultline --help" to see the commands.`));
  }
}
