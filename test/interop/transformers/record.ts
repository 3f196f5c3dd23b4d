import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder } from '../../support/fixtures.ts';

export const { FAULTLINE_PYTHON: python, FAULTLINE_LLAMA_CPP: llamaCpp } = process.env;
export const PUBLISHED = ['hf:openai-community/gpt2', 'hf:HuggingFaceTB/SmolLM2-135M-Instruct'];

export const run = promisify(execFile);

/** Runs a job of record.py. Importing Transformers is slow, so each test asks for everything at once. */
export async function record(job: object) {
  const file = join(temporaryFolder(), 'job.json');
  writeFileSync(file, JSON.stringify(job));
  await run(python!, [join(import.meta.dirname, 'record.py'), file], { maxBuffer: 1 << 26 });
}
