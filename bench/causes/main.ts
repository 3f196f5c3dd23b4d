// Plants every cause at random in Transformers runs, diagnoses each trace, and prints how the verdicts fare.
import { spawn } from 'node:child_process';
import { appendFileSync, createWriteStream, existsSync, readFileSync, renameSync } from 'node:fs';
import { once } from 'node:events';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { KINDS } from '../../src/core/diagnosis/causes/kinds/index.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { inFolder } from '../support.ts';
import { plantLogs } from './logs.ts';
import { report, type Outcome, type PlantedCase } from './report.ts';

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    'per-cause': { type: 'string', default: '10' },
    clean: { type: 'string', default: '120' },
    logs: { type: 'string', default: '18' },
    /** Plants only the causes that match. `kinds` stands for every kind of mistake, and the faults that have none. */
    causes: { type: 'string', default: '' },
    /** Leaves out the published models. */
    tiny: { type: 'boolean', default: false },
    /** Keeps the traces there, and reuses them. */
    folder: { type: 'string' },
    /** Diagnoses only the cases whose description matches. */
    only: { type: 'string' },
  },
});

const ROOT = join(import.meta.dirname, '..', '..');
const TINY = [
  join(ROOT, 'resources', 'demo'),
  ...['qwen2', 'qwen3', 'gemma3', 'gpt2'].map((name) => join(ROOT, 'test', 'fixtures', 'models', name)),
];
const PUBLISHED = ['hf:HuggingFaceTB/SmolLM2-135M-Instruct', 'hf:openai-community/gpt2'];

async function plantCases(folder: string): Promise<PlantedCase[]> {
  const answers = join(folder, 'cases.jsonl');
  if (!existsSync(answers)) {
    const published = await Promise.all((options.tiny ? [] : PUBLISHED).map((name) => resolveModelPath(name)));
    const counts = [options.seed, options['per-cause'], options.clean];
    const script = join(import.meta.dirname, 'plant.py');
    const pattern = options.causes === 'kinds' ? ['unlisted', ...KINDS.map(({ id }) => id)].join('|') : options.causes;
    const args = ['-B', script, folder, ...counts, TINY.join(), published.join(), pattern];
    // An interrupted planting must not pass for a whole one, when the folder is used again.
    const partial = `${answers}.partial`;
    const python = spawn(process.env.FAULTLINE_PYTHON ?? 'python3', args, { stdio: ['ignore', 'pipe', 'inherit'] });
    const written = once(python.stdout.pipe(createWriteStream(partial)), 'finish');
    const [code] = await once(python, 'close');
    await written;
    if (code !== 0)
      throw new Error('Planting failed. Set FAULTLINE_PYTHON to a Python with torch, transformers and gguf.');
    const logs = await plantLogs(folder, published[0], Number(options.seed), options.tiny ? 0 : Number(options.logs));
    appendFileSync(partial, logs.map((planted) => `${JSON.stringify(planted)}\n`).join(''));
    renameSync(partial, answers);
  }
  const lines = readFileSync(answers, 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

await inFolder(options.folder, async (folder) => {
  const cases = (await plantCases(folder)).filter((planted) =>
    new RegExp(options.only ?? '').test(JSON.stringify(planted)),
  );
  const outcomes: Outcome[] = [];
  for (const planted of cases) {
    const { result } = await diagnose({ candidate: planted.trace, reference: planted.model, model: planted.loaded });
    outcomes.push({ planted, result });
    const causes = result.causes.filter(({ confirmed }) => confirmed).map(({ id }) => id);
    console.error(
      `${outcomes.length} of ${cases.length}: ${planted.cause ?? 'clean'} is ${result.verdict} [${causes}]`,
    );
  }
  const { text, passes } = report(outcomes);
  console.log(text);
  process.exitCode = passes ? 0 : 1;
});
