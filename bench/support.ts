import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { withScratchFolder } from '../src/main/files/scratch.ts';

/** In the folder that the user named, which stays, or else in a temporary one. */
export async function inFolder(given: string | undefined, work: (folder: string) => Promise<void>) {
  if (given === undefined) return withScratchFolder(work);
  mkdirSync(given, { recursive: true });
  return work(given);
}

/** Runs a script that records runs of Transformers. */
export function record(script: string, ...args: string[]) {
  const { status } = spawnSync(process.env.FAULTLINE_PYTHON ?? 'python3', ['-B', script, ...args], {
    stdio: 'inherit',
  });
  if (status !== 0) throw new Error('Recording failed. Set FAULTLINE_PYTHON to a Python with torch and transformers.');
}
