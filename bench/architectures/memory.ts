// The peak memory of a diagnosis through Transformers, of a 6 GB model. For Linux.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';

const MOST_MB = 2500;

function peakMegabytes(pid: string): number {
  const kibibytes = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  return Math.round((kibibytes * 1024) / 1e6);
}

/** A folder that an earlier run of large_model.py wrote may be given. */
const [given] = process.argv.slice(2);
const folder = given ?? mkdtempSync(join(tmpdir(), 'faultline-memory-'));
try {
  const args = ['-B', join(import.meta.dirname, 'large_model.py'), folder];
  if (!given && spawnSync(process.env.FAULTLINE_PYTHON ?? 'python3', args, { stdio: 'inherit' }).status !== 0) {
    throw new Error('Recording failed. Set FAULTLINE_PYTHON to a Python with torch and transformers.');
  }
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
} finally {
  if (!given) rmSync(folder, { recursive: true, force: true });
}
