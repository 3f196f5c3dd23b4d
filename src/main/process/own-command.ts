import { entryPoint } from '../files/paths.ts';

/** How to start this Faultline's command line: from source, from the build, or inside Electron. */
export function ownCommand(): { command: string[]; env: Record<string, string> } {
  const env: Record<string, string> = process.versions.electron ? { ELECTRON_RUN_AS_NODE: '1' } : {};
  return { command: [process.execPath, entryPoint('cli/main.ts', 'cli.js')], env };
}
