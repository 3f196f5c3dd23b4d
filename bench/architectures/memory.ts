// The peak memory of a diagnosis through Transformers, of a 6 GB model. For Linux.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { inFolder, record } from '../support.ts';

const MOST_MB = 2500;

function peakMegabytes(pid: string): number {
  const kibibytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  return Math.round((kibibytes * 1024) / 1e6);
}

/** A folder that an earlier run of large_model.py wrote may be given. */
const [given] = process.argv.slice(2);
await inFolder(given, async (folder) => {
  if (!given) record(join(import.meta.dirname, 'large_model.py'), folder);
  const start = performance.now();
  const { result } = await diagnose({
    candidate: join(folder, 'faulty.safetensors'),
    reference: join(folder, 'model'),
  });
  const seconds = Math.round((performance.now() - start) / 1000);
  const [child] = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').trim().split(' ');
  const [node, python] = [peakMegabytes('self'), peakMegabytes(child)];
  console.log(`${result.summary}\n${seconds} s. Peaks: Node ${node} MB, Python ${python} MB.`);
  process.exitCode = result.causes[0]?.confirmed && node + python < MOST_MB ? 0 : 1;
});
