// Diagnoses correct and faulty Transformers runs of mixtures of experts, and prints how the verdicts fare.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { report, type Outcome, type Run } from './report.ts';

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    correct: { type: 'string', default: '200' },
    faulty: { type: 'string', default: '100' },
    /** Keeps the traces there, and reuses them. */
    folder: { type: 'string' },
    /** Diagnoses only the runs whose description matches. */
    only: { type: 'string', default: '' },
  },
});

function recordRuns(folder: string): Run[] {
  const listing = join(folder, 'runs.json');
  if (!existsSync(listing)) {
    const script = join(import.meta.dirname, 'record_routing.py');
    const args = ['-B', script, folder, options.seed, options.correct, options.faulty];
    const { status } = spawnSync(process.env.FAULTLINE_PYTHON ?? 'python3', args, { stdio: 'inherit' });
    if (status !== 0)
      throw new Error('Recording failed. Set FAULTLINE_PYTHON to a Python with torch and transformers.');
  }
  return JSON.parse(readFileSync(listing, 'utf8')) as Run[];
}

const folder = options.folder ?? mkdtempSync(join(tmpdir(), 'faultline-routing-'));
mkdirSync(folder, { recursive: true });
try {
  const runs = recordRuns(folder).filter((run) => new RegExp(options.only).test(JSON.stringify(run)));
  const outcomes: Outcome[] = [];
  for (const run of runs) {
    const { result } = await diagnose({ candidate: join(folder, run.trace), reference: join(folder, run.family) });
    outcomes.push({ run, result });
    if (process.stderr.isTTY) process.stderr.write(`\r${outcomes.length} of ${runs.length}`);
  }
  const { text, passes } = report(outcomes);
  console.log(text);
  process.exitCode = passes ? 0 : 1;
} finally {
  if (!options.folder) rmSync(folder, { recursive: true, force: true });
}
