import type { Command } from 'commander';
import type { Intent } from '../../core/config/profile.ts';

export interface HarnessOptions {
  config?: string;
  runtimeConfig?: string;
  runtimeProfile?: string;
  surface?: string;
  workload?: string;
  prompt?: string;
  baseline?: string;
  saveBaseline?: string;
}

export function addHarnessCommands(program: Command): void {
  const add = (name: Intent, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('[model]', 'short for request.modelId')
      .option('--config <json>', 'the request and where to run it: inline JSON, or a file')
      .option('--runtime-config <json>', 'a merge patch or JSON Patch over the profile: inline JSON, or a file')
      .option('--runtime-profile <id>', 'short for request.runtimeProfile')
      .option('--surface <name>', 'short for run.surface: auto, node or browser')
      .option('--prompt <text>', 'short for request.inferenceInput.prompt')
      .action(async (model: string | undefined, options: HarnessOptions) =>
        (await import('../commands/harness.ts')).runHarnessCommand(name, model, options),
      );
  const workload = ['--workload <name>', 'short for request.workload: inference, kernels or parity'] as const;

  add('debug', 'run a model on WebGPU, with the traces and probes that its config asks for').option(...workload);
  add('verify', 'gate a model, the kernels, or Node against the browser; exit 1 on failure').option(...workload);
  add('bench', 'time a model on WebGPU, and compare it with a saved baseline')
    .option('--baseline <name>', 'a saved baseline, or a .json file, to compare with; exit 1 where slower')
    .option('--save-baseline <name>', 'save this run as a baseline, by name or to a .json file');

  program
    .command('profiles')
    .description('list the runtime profiles, and the intents that each serves')
    .action(async () => (await import('../commands/profiles.ts')).runProfilesCommand());
}
