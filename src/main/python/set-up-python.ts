// Makes Faultline's own Python with uv: beside its place, tried out, then renamed.
import { existsSync } from 'node:fs';
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { TorchBuild } from '../../core/api/python.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';
import { runWatched, type Ending } from '../capture/program.ts';
import { makeFolder } from '../files/make-folder.ts';
import { resourcePath } from '../files/paths.ts';
import { lockDownload } from '../files/download-lock.ts';
import { installedPythons, ownPython } from './find-python.ts';
import { installProgress } from './install-progress.ts';
import { errorWithOffer, PYPI_TORCH_HAS_CUDA } from './offer.ts';
import { inVirtualEnvironment, onPath } from './programs.ts';

const PYTHON_VERSIONS = '>=3.10,<3.15';
/** The scripts use Transformers' inner parts, so its range ends at the newest release that they were tested with. */
const PACKAGES = ['torch>=2.10,<3', 'transformers>=5.9,<5.28', 'safetensors'];
/** Transformers asks for these when it loads a GGUF file or a SentencePiece tokenizer. */
const OPTIONAL_PACKAGES = ['accelerate', 'gguf', 'protobuf', 'sentencepiece'];
/** The child writes no bytecode, so what it imports at every start is compiled here, once. */
const COMMON_IMPORTS = 'from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaForCausalLM';
const TORCH_INDEX_HOST = 'download.pytorch.org';
const KEPT_LINES = 8;

/** One that is already there is replaced, once the new one works. */
export async function setUpPython(torch: TorchBuild, task: Task): Promise<{ program: string }> {
  const { folder, program } = ownPython();
  using held = new DisposableStack();
  held.use(await lockDownload(`${folder}.lock`, 'Python', task));
  const drafts = `${folder}.draft`;
  await remove(drafts);
  makeFolder(drafts);
  try {
    // The uv of a Faultline that was killed may still be writing to an earlier draft.
    const draft = await mkdtemp(join(drafts, 'new-'));
    const made = await makeEnvironment(draft, torch, task);
    if (existsSync(folder)) await rename(folder, join(draft, 'replaced'));
    await rename(made, folder);
  } finally {
    await remove(drafts);
  }
  if (process.env.FAULTLINE_PYTHON) task.onWarning?.('This Python is not used while FAULTLINE_PYTHON is set.');
  return { program };
}

function remove(folder: string): Promise<void> {
  return rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

async function makeEnvironment(draft: string, torch: TorchBuild, task: Task): Promise<string> {
  const uv = onPath('uv') ?? (await fetchUv(draft, task));
  const environment = join(draft, 'python');
  const python = inVirtualEnvironment(environment, 'python');
  // In the current folder, uv would obey a stranger's settings. Its cache goes with the draft.
  const confined = ['--directory', draft, '--cache-dir', join(draft, 'cache'), '--color', 'never'];
  const create = ['venv', '--no-project', '--relocatable', '--python', PYTHON_VERSIONS, environment];
  const install = ['pip', 'install', '--python', python, '--only-binary', ':all:', ...PACKAGES, ...OPTIONAL_PACKAGES];
  const usesTorchIndex = torch === 'cpu' && PYPI_TORCH_HAS_CUDA;
  if (usesTorchIndex) install.push('--torch-backend', 'cpu');

  const steps: [label: string, program: string, args: string[]][] = [
    ['Making the environment', uv, [...confined, ...create]],
    ['Finding the packages', uv, [...confined, ...install]],
    ['Compiling Transformers', python, ['-I', '-c', COMMON_IMPORTS]],
    ['Starting Transformers', python, ['-B', resourcePath('reference', 'serve.py')]],
  ];
  for (const [label, program, args] of steps) {
    const { exit, lastLines } = await runStep(label, program, args, task);
    if (exit === 0) continue;
    const said = lastLines.join('\n');
    if (usesTorchIndex && said.includes(TORCH_INDEX_HOST)) {
      const problem = `Torch's build for the CPU could not be fetched from ${TORCH_INDEX_HOST}:\n${said}`;
      throw errorWithOffer('python-setup-failed', `${problem}\nPyPI has a larger build, with CUDA.`, 'pypi');
    }
    const problem = `Python was not set up. "${label}" failed (exit ${exit}):\n${said}`;
    const remedy = 'Fix that and try again, or name a Python that has torch and transformers in FAULTLINE_PYTHON.';
    throw new FaultlineError('python-setup-failed', `${problem}\n${remedy}`);
  }
  return environment;
}

/** With any Python's own pip, for this one use. `-I` keeps the current folder's modules from being imported. */
async function fetchUv(draft: string, task: Task): Promise<string> {
  let said: string[] = [];
  for (const [index, python] of installedPythons().entries()) {
    const folder = join(draft, `uv-${index}`);
    const run = (program: string, ...args: string[]): Promise<Ending> =>
      runStep('Getting uv', program, ['-I', '-m', ...args], task);
    if ((await run(python, 'venv', folder)).exit !== 0) continue;
    const { exit, lastLines } = await run(inVirtualEnvironment(folder, 'python'), 'pip', 'install', 'uv');
    if (exit === 0) return inVirtualEnvironment(folder, 'uv');
    said = lastLines;
  }
  const problem = 'Setting up Python takes uv, which is not on the PATH, and no Python here could fetch it.';
  const remedy = 'Install it as https://docs.astral.sh/uv/getting-started/installation/ says, and try again.';
  throw new FaultlineError('missing-uv', [problem, ...said, remedy].join('\n'));
}

function runStep(label: string, program: string, args: string[], task: Task): Promise<Ending> {
  return runWatched(program, args, { label, progressIn: installProgress(), keptLines: KEPT_LINES }, task);
}
