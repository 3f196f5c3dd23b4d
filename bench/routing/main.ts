// Diagnoses correct and faulty Transformers runs of mixtures of experts, and prints how the verdicts fare.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { inFolder, record } from '../support.ts';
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
    record(script, folder, options.seed, options.correct, options.faulty);
  }
  return JSON.parse(readFileSync(listing, 'utf8')) as Run[];
}

await inFolder(options.folder, async (folder) => {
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
});
