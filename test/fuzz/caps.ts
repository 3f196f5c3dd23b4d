// Limits that the system enforces. The watchdog only looks now and then, and one allocation can outrun it.
import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const DISK_MEGABYTES = 128;
/** What Node maps and hardly touches: the space for code, and the stacks, of two threads. */
const UNTOUCHED_MEGABYTES = 1300;

/** Runs Node with a temporary folder of its own, which goes when it ends, however that is. */
export function spawnCapped(args: string[], { megabytes, milliseconds }: { megabytes: number; milliseconds: number }) {
  const scratch = mkdtempSync(join(tmpdir(), 'faultline-fuzz-'));
  const node = [process.execPath, `--max-old-space-size=${Math.ceil(megabytes)}`, ...args];
  // Data is in KiB, and a file in blocks of 512 bytes. A process that is out of memory would leave a core dump.
  // Each fails only where the limit is lower already.
  const limits = [`-d ${Math.ceil(megabytes + UNTOUCHED_MEGABYTES) * 1024}`, `-f ${DISK_MEGABYTES * 2048}`, '-c 0'];
  const script = `${limits.map((limit) => `ulimit ${limit} 2>/dev/null; `).join('')}exec "$@"`;
  const [program, ...rest] = process.platform === 'win32' ? node : ['/bin/sh', '-c', script, 'sh', ...node];
  const env = { ...process.env, TMPDIR: scratch, TMP: scratch, TEMP: scratch, FAULTLINE_HOME: scratch };
  const child = spawn(program, rest, { env, timeout: milliseconds, killSignal: 'SIGKILL' });
  const tidy = () => {
    process.off('exit', tidy);
    child.kill('SIGKILL');
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  };
  process.on('exit', tidy);
  return child.on('exit', tidy);
}
