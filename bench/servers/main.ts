// Diagnoses correct and faulty llama-servers, by their log-probabilities and by their text alone, and prints how it fares.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { seededRandom } from '../../src/core/compute/random.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { withLlamaServer } from '../../test/support/server-process.ts';
import { textAloneOf } from '../../test/support/stand-in-servers.ts';
import { quantizedCopies } from '../causes/logs.ts';
import { distanceBetween, sampleRows } from './fault-size.ts';
import { FAULT_KINDS } from './faults.ts';
import { report, type Outcome } from './report.ts';

const { values: options, positionals: givenFiles } = parseArgs({
  // GGUF files of the model, each named for its type. Without any, it is converted to F16, Q8_0 and Q4_K_M.
  allowPositionals: true,
  options: {
    model: { type: 'string', default: 'hf:HuggingFaceTB/SmolLM2-135M-Instruct' },
    seed: { type: 'string', default: '1' },
    /** Runs for each file. */
    correct: { type: 'string', default: '34' },
    faulty: { type: 'string', default: '8' },
    /** One run in this many is also judged by its text alone. */
    'text-every': { type: 'string', default: '9' },
    /** One correct run in this many is told only the type of the weights, and not given the file. */
    'without-file-every': { type: 'string', default: '7' },
  },
});
if (!process.env.FAULTLINE_LLAMA_CPP) throw new Error("Set FAULTLINE_LLAMA_CPP to llama.cpp's bin folder.");

const random = seededRandom(Number(options.seed));
const folder = mkdtempSync(join(tmpdir(), 'faultline-servers-'));
const tokenizer = await (await openModel(options.model)).tokenizer();
const outcomes: Outcome[] = [];
const runsSoFar = { correct: 0, faulty: 0 };

async function withTextAlone(url: string, work: (url: string) => Promise<void>) {
  const server = createServer(await textAloneOf(url, tokenizer)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}`).finally(() => server.close());
}

async function examine(url: string, file: string, fault: Outcome['fault']) {
  const seed = Math.floor(random() * 2 ** 31);
  const hasFile = fault !== null || (runsSoFar.correct + 1) % Number(options['without-file-every']) !== 0;
  const served = hasFile ? { model: file } : { weights: basename(file, '.gguf') };
  async function record(candidate: string) {
    const before = process.cpuUsage();
    const { result } = await diagnose({ candidate, reference: options.model, seed, ...served });
    const { user, system } = process.cpuUsage(before);
    const { evidence, fit, ranking } = result.server!;
    const cause = result.causes.find(({ confirmed }) => confirmed)?.id ?? null;
    const [error, noise] = [fit?.error ?? NaN, fit?.noise ?? NaN].map((size) => Number(size.toPrecision(3)));
    const cpuSeconds = Math.round((user + system) / 1e5) / 10;
    const [verdict, range] = [result.verdict, ranking[0]?.range ?? null];
    outcomes.push({ file: basename(file), hasFile, evidence, fault, verdict, cause, range, error, noise, cpuSeconds });
    console.error(JSON.stringify({ ...outcomes.at(-1), seed }));
  }
  await record(url);
  if (runsSoFar[fault ? 'faulty' : 'correct']++ % Number(options['text-every']) === 0) await withTextAlone(url, record);
}

try {
  for (const file of givenFiles.length > 0 ? givenFiles : Object.values(await quantizedCopies(folder, options.model))) {
    const correct = await withLlamaServer(file, [], sampleRows);
    for (let run = 0; run < Number(options.faulty); run++) {
      const between = (low: number, high: number) => low * (high / low) ** random();
      const plant = FAULT_KINDS[(Number(options.seed) + runsSoFar.faulty) % FAULT_KINDS.length];
      const {
        name,
        causes,
        value,
        flags,
        file: served = file,
      } = await plant({ file, copy: join(folder, 'changed.gguf'), between });
      await withLlamaServer(served, flags, async (url) => {
        const size = Number(distanceBetween(correct, await sampleRows(url)).toPrecision(3));
        await examine(url, file, { name, causes, value, size });
      });
    }
    await withLlamaServer(file, [], async (url) => {
      for (let run = 0; run < Number(options.correct); run++) await examine(url, file, null);
    });
  }
  console.log(report(outcomes));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
