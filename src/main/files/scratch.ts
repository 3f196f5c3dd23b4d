import { createHash } from 'node:crypto';
import { mkdtemp, readdir, realpath, rm } from 'node:fs/promises';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { isAlive } from '../process/is-alive.ts';

/** A process ID follows it. Containers may share a temporary folder, and one's IDs mean nothing in another. */
const PREFIX = `faultline-scratch-${createHash('sha256').update(hostname()).digest('hex').slice(0, 6)}-`;
const NAME = new RegExp(`^${PREFIX}(\\d+)-\\w{6}$`);

let sweep: Promise<void> | undefined;

/** A file that is still held open must not cost the work its result. */
function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

/** Those of a Faultline that was killed. */
async function removeAbandoned(): Promise<void> {
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const pid = NAME.exec(name)?.[1];
    if (pid && !isAlive(Number(pid))) await remove(join(tmpdir(), name));
  }
}

/** Lends an empty folder for as long as the work lasts. */
export async function withScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  await (sweep ??= removeAbandoned());
  const folder = await realpath(await mkdtemp(join(tmpdir(), `${PREFIX}${process.pid}-`)));
  try {
    return await work(folder);
  } finally {
    await remove(folder);
  }
}
