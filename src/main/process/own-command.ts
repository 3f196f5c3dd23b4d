import { join } from 'node:path';
import { packageRoot } from '../files/paths.ts';

/** How to start this Faultline's command line: from source, from the build, or inside Electron. */
export function ownCommand(): { command: string[]; env: Record<string, string> } {
  const entry = import.meta.filename.endsWith('.ts') ? ['src', 'cli', 'main.ts'] : ['out', 'main', 'cli.js'];
  const env: Record<string, string> = process.versions.electron ? { ELECTRON_RUN_AS_NODE: '1' } : {};
  return { command: [process.execPath, join(packageRoot(), ...entry)], env };
}
