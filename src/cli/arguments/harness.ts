import type { Command } from 'commander';
import type { Intent } from '../../core/config/profile.ts';
import type { HarnessOptions } from '../options.ts';
import { MODEL_HELP } from './artifacts.ts';

export function addHarnessCommands(program: Command): void {
  const add = (name: Intent, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('[model]', `${MODEL_HELP} (request.modelId in --config)`)
      .option('--config <json>', 'the whole request, which the other flags override: inline JSON, or a file')
      .option('--runtime-config <json>', 'a merge patch or JSON Patch over the profile: inline JSON, or a file')
      .option('--runtime-profile <id>', 'one that "faultline profiles" lists, or a file (request.runtimeProfile)')
      .option('--surface <name>', 'where WebGPU runs: node, browser, or auto, the default (run.surface)')
      .option('--prompt <text>', 'the text to run (request.inferenceInput.prompt)')
      .action(async (model: string | undefined, options: HarnessOptions) =>
        (await import('../commands/harness.ts')).harness(name, model, options),
      );
  const workload = [
    '--workload <name>',
    '"inference", the default; "kernels", each against the CPU; or "parity" of Node and the browser (request.workload)',
  ] as const;

  add('debug', 'run a model on WebGPU, with the traces and probes that its config asks for').option(...workload);
  add('verify', 'check that WebGPU computes a model or a kernel rightly; exit 1 where it does not').option(...workload);
  add('bench', 'time a model on WebGPU, and compare it with a saved baseline')
    .option('--baseline <name>', 'a saved baseline, or a .json file, to compare with; exit 1 where slower')
    .option('--save-baseline <name>', 'save this run as a baseline, by name or to a .json file');

  program
    .command('profiles')
    .description('list the runtime profiles (named sets of settings), and the commands that each serves')
    .action(async () => (await import('../commands/profiles.ts')).profiles());
}
