// Diagnoses a correct and a faulty run of every causal LM type in the installed Transformers, and counts the verdicts.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { FaultlineError } from '../../src/core/errors.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { inFolder, record } from '../support.ts';

const LEAST_RIGHT_SHARE = 0.95;

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    /** Keeps the models and traces there, and reuses them. */
    folder: { type: 'string' },
    /** Only the types that match. */
    only: { type: 'string', default: '' },
  },
});

interface Run {
  type: string;
  /** Why it has no runs. */
  unbuilt?: string;
  layer: number;
  fault: string;
}

/** `named` is right, with the planted cause confirmed. */
type Outcome = 'named' | 'right' | 'refused' | 'inconclusive' | 'wrong';

function recordRuns(folder: string): Run[] {
  const listing = join(folder, 'runs.jsonl');
  if (!existsSync(listing)) record(join(import.meta.dirname, 'record_runs.py'), folder, options.seed, options.only);
  const lines = readFileSync(listing, 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line) as Run).filter(({ type }) => new RegExp(options.only).test(type));
}

async function judge({ layer, fault }: Run, folder: string): Promise<[Outcome, string]> {
  const reference = join(folder, 'model');
  try {
    const { result: correct } = await diagnose({ candidate: join(folder, 'correct.safetensors'), reference });
    if (correct.verdict !== 'match')
      return [correct.verdict === 'diverged' ? 'wrong' : 'inconclusive', correct.summary];
    const { result } = await diagnose({ candidate: join(folder, 'faulty.safetensors'), reference });
    const confirmed = result.causes.filter((cause) => cause.confirmed);
    const account = `${fault} in layer ${layer}: ${confirmed[0]?.explanation ?? result.summary}`;
    if (result.verdict === 'inconclusive') return ['inconclusive', account];
    if (result.firstDivergence?.layer !== layer) return ['wrong', account];
    const isNamed = confirmed.some(({ id }) => id.endsWith(fault.endsWith('offset') ? '-offset' : '-transposed'));
    return [isNamed ? 'named' : confirmed.length > 0 ? 'wrong' : 'right', account];
  } catch (error) {
    const isRefusal = error instanceof FaultlineError && error.code.startsWith('unsupported');
    return [isRefusal ? 'refused' : 'wrong', String(error)];
  }
}

await inFolder(options.folder, async (folder) => {
  const runs = recordRuns(folder);
  const built = runs.filter(({ unbuilt }) => !unbuilt);
  const counts: Record<Outcome, number> = { named: 0, right: 0, refused: 0, inconclusive: 0, wrong: 0 };
  for (const run of built) {
    const [outcome, account] = await judge(run, join(folder, run.type));
    counts[outcome]++;
    console.log(`${run.type}: ${outcome}. ${account}`);
  }
  const right = counts.named + counts.right;
  console.log(
    `${built.length} of ${runs.length} types build. ${right} are right, ${counts.named} of them with the cause named; ` +
      `${counts.refused} are refused, ${counts.inconclusive} inconclusive and ${counts.wrong} wrong.`,
  );
  process.exitCode = counts.wrong === 0 && right >= LEAST_RIGHT_SHARE * built.length ? 0 : 1;
});
