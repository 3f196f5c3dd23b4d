import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { gaussian, saveTensors } from './artifacts.ts';
import { ensureBuilt } from './build.ts';
import { CLI, fixture, modelPath, ROOT, temporaryFolder, tracePath } from './fixtures.ts';
import { editedGguf } from './gguf.ts';
import { hubCacheWith } from './hub-cache.ts';
import { folderWith, git, SHOP, writeFiles } from './investigation.ts';
import { cutLike, readsAlike } from './shown-output.ts';

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : [])),
];

export const readPage = (page: string) => readFileSync(join(ROOT, page), 'utf8');

export const blocksOf = (page: string, language: string) =>
  Array.from(readPage(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

const DOCUMENTED_SERVER = 'http://localhost:8080';

/** It needs another runtime or a server, or repeats the minute of checks that gpu/kernel-checks.test.ts makes. */
export const isForInterop = (command: string) =>
  /--with (transformers|llama\.cpp|mlx|onnx)|"workload":"kernels"/.test(command) ||
  /localhost:8080|answer\.json|run\.log/.test(command);

/** The lines of a page's `sh` blocks that use Faultline. A command that is meant to be red ends in `# exit 1`. */
export const commandsOf = (page: string) =>
  blocksOf(page, 'sh')
    .filter((block) => /^faultline /m.test(block))
    .flatMap((block) => block.replaceAll('\\\n', '').trim().split('\n'));

/** Each output that a page shows, by the command that prints it. */
export const outputsOf = (page: string) =>
  new Map(
    Array.from(readPage(page).matchAll(/^(faultline .*)\n```\n\n```text\n([^]*?)^```/gm), ([, command, shown]) => [
      command,
      shown,
    ]),
  );

/** The project of docs/investigations.md: at v1.2 it was right, and it is now wrong. */
function shopFolder() {
  const { folder, hashes } = SHOP.create();
  git(folder, 'tag', 'v1.2', hashes[1]);
  writeFiles(folder, SHOP.FIXED);
  const patch = `${git(folder, 'diff')}\n`;
  git(folder, 'checkout', '--', '.');
  return writeFiles(folder, {
    'fix.patch': patch,
    'serve.js': "process.exit(require(require('path').resolve(process.argv[3])).port === 0 ? 1 : 0);\n",
    'good.json': JSON.stringify({ port: 80, name: 'shop' }),
    'bad.json': JSON.stringify({ port: 0, name: 'store' }),
  });
}

/** The files that the other pages suppose their reader to have, with the demo model for the reader's own. */
async function modelFolder() {
  const folder = folderWith({
    'to-remove/conversion-draft/shard_00000.bin': 'half',
    'to-remove/conversion-journal.json': JSON.stringify({ schemaVersion: 2, files: ['shard_00000.bin'] }),
    'my-adapter/adapter_config.json': JSON.stringify({ peft_type: 'LORA', base_model_name_or_path: 'OWNER/NAME' }),
  });
  const module = 'base_model.model.model.layers.0.self_attn.q_proj';
  const factors = new Map([
    [`${module}.lora_A.weight`, { shape: [8, 256], data: gaussian(2048, 1) }],
    [`${module}.lora_B.weight`, { shape: [256, 8], data: gaussian(2048, 2) }],
  ]);
  saveTensors(join(folder, 'my-adapter', 'adapter_model.safetensors'), factors);
  cpSync(modelPath('llama'), join(folder, 'my-model'), { recursive: true });
  cpSync(tracePath('llama'), join(folder, 'run.trace.safetensors'));
  cpSync(fixture('families', 'qwen3-moe'), join(folder, 'original'), { recursive: true });
  cpSync(fixture('faults', 'norm-after-rope.trace.safetensors'), join(folder, 'port.safetensors'));
  const norm = readFileSync(join(ROOT, 'kernels', 'norm', 'thread.wgsl'), 'utf8');
  writeFiles(folder, { 'fixed-norm.wgsl': norm, 'my-norm.wgsl': norm.replace(' + params.epsilon', '') });
  const quantized = fixture('gguf', 'llama-q4_k_m.gguf');
  cpSync(quantized, join(folder, 'model-q4.gguf'));
  await editedGguf(quantized, { 'llama.rope.freq_base': 10_000 }, undefined, join(folder, 'converted.gguf'));
  return folder;
}

const MAKE_GGUF = 'faultline convert my-model --to gguf --type F16 --out model.gguf';
const MAKE_ONNX =
  `mkdir onnx && "$FAULTLINE_PYTHON" -B "${join(ROOT, 'test', 'interop', 'runtimes', 'make_runs.py')}" onnx my-model onnx` +
  ' && mv onnx/correct.onnx onnx/model.onnx';

/** With UPDATE_DOCS=1, an output that has changed is written into its page instead. */
function expectShownOutput(page: string, shown: string, printed: string) {
  const fresh = cutLike(shown, printed);
  if (readsAlike(shown, fresh)) return;
  if (!process.env.UPDATE_DOCS) expect(fresh, `${page}: run this test with UPDATE_DOCS=1 to refresh it`).toBe(shown);
  writeFileSync(
    join(ROOT, page),
    readPage(page).replace(shown, () => fresh),
  );
}

/** Runs them in order, in one folder, and expects each one's exit code, and any output that the page shows. */
export async function expectCommandsToRun(
  page: string,
  commands: string[],
  { path = process.env.PATH, server = DOCUMENTED_SERVER } = {},
) {
  ensureBuilt();
  const cwd = page === 'docs/investigations.md' ? shopFolder() : await modelFolder();
  const outputs = outputsOf(page);
  const env = {
    ...process.env,
    PATH: path,
    NODE: process.execPath,
    CLI,
    FAULTLINE_HOME: temporaryFolder(),
    HF_HUB_CACHE: hubCacheWith(['OWNER/NAME'], modelPath('llama')),
    HF_HUB_OFFLINE: '1',
  };
  const needs = (file: string) => commands.some((command) => command.includes(` ${file}`));
  const making = [...(needs('model.gguf') ? [MAKE_GGUF] : []), ...(needs('onnx/model.onnx') ? [MAKE_ONNX] : [])];
  for (const command of [...making, ...commands]) {
    const script = `faultline() { "$NODE" "$CLI" "$@"; }\n${command.replaceAll(DOCUMENTED_SERVER, server)}`;
    const { status, stdout, stderr } = spawnSync('sh', ['-c', script], { cwd, env, encoding: 'utf8' });
    const allowed = /# exit (.*)/.exec(command)?.[1].split(' or ').map(Number) ?? [0];
    expect(allowed, `${command}\n${stdout}${stderr}`).toContain(status);
    const shown = outputs.get(command);
    const printed = stdout.replaceAll(server, DOCUMENTED_SERVER).replaceAll(realpathSync(cwd), '/home/you');
    if (shown) expectShownOutput(page, shown, printed);
  }
}
