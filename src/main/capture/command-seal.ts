// A trace keeps the command that recorded it, and an investigation runs that again. A trace may be a stranger's, and
// its command anything, so one counts only where it carries this installation's seal.
import { createHmac, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { TraceMetadata } from '../../core/trace/trace.ts';
import { makeFolder } from '../files/make-folder.ts';
import { dataFolder } from '../files/paths.ts';

/** Undefined where the data folder cannot hold a key. */
export function sealOf(command: string[]): string | undefined {
  const path = join(dataFolder(), 'recorders', 'key');
  try {
    makeFolder(dirname(path));
    if (!existsSync(path)) writeFileSync(path, randomBytes(32), { flag: 'wx', mode: 0o600 });
    return createHmac('sha256', readFileSync(path)).update(JSON.stringify(command)).digest('hex');
  } catch {
    return undefined;
  }
}

/** The command of a trace that was recorded here, while its model is still there. */
export function repeatableCommand({ command, seal }: TraceMetadata): string[] | undefined {
  return command && seal && seal === sealOf(command) && existsSync(command[1]) ? command : undefined;
}
