import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { Commands } from '../../src/core/gpu/commands.ts';
import { createGpuEngine } from '../../src/core/gpu/gpu-engine.ts';
import { compileKernel } from '../../src/core/gpu/pipelines.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { modelPath, ROOT } from '../support/fixtures.ts';
import { requireDawn, useDevice, useEngine } from '../support/gpu.ts';

const device = useDevice();
const demo = () => openModel(modelPath('llama'));

test('a validation error fails by name, and the next run is unaffected', async () => {
  const commands = await Commands.open(device(), {});
  const copyPastTheEnd = () => commands.copy(commands.output(256), 0, commands.output(256), 0, 4096);
  await expect(commands.run(copyPastTheEnd)).rejects.toMatchObject({ code: 'gpu-validation' });
  let copied: number[] = [];
  await commands.run(() =>
    commands.read(commands.upload(Uint32Array.of(7, 9)), 8, (data) => (copied = [...new Uint32Array(data)])),
  );
  expect(copied).toEqual([7, 9]);
  commands.dispose();
});

test('a failed allocation is named, rather than the validation errors that follow from it', async () => {
  // A software adapter would really try to allocate, so the report comes from a stand-in.
  const scopes: string[] = [];
  const exhausted = {
    limits: device().limits,
    lost: new Promise(() => {}),
    createBuffer: () => ({}),
    pushErrorScope: (filter: string) => scopes.push(filter),
    popErrorScope: async () => (scopes.pop() === 'internal' ? null : { message: 'vkAllocateMemory failed' }),
  };
  await expect(Commands.open(exhausted as any, {})).rejects.toMatchObject({ code: 'gpu-out-of-memory' });
});

test.each(['before', 'during'])('a device lost %s a run fails it by name', async (when) => {
  const dawn = await requireDawn();
  const engine = await createGpuEngine(dawn.device, await demo());
  await engine.forward([3], 'prefill');
  if (when === 'before') dawn.close();
  const run = engine.forward([5, 6], 'prefill');
  if (when === 'during') setImmediate(() => dawn.close());
  await expect(run).rejects.toMatchObject({ code: 'gpu-device-lost' });
});

test('a cache that no binding can hold is refused', async () => {
  const engine = await useEngine(device(), await demo(), { kernels: { maxBindingBytes: 1 << 14 } });
  await expect(engine.forward(Array(65).fill(3), 'prefill')).rejects.toMatchObject({ code: 'gpu-binding-limit' });
});

test('a weight of the wrong shape is refused', async () => {
  const model = await demo();
  const weights = new Map(model.weights).set('layers.0.q_proj.weight', model.weights.get('layers.0.k_proj.weight')!);
  await expect(createGpuEngine(device(), { ...model, weights })).rejects.toMatchObject({ code: 'shape-mismatch' });
});

test.each([{ norm: { layers: [3] } }, { embed: { layers: [0] } }])(
  'an entry that cannot apply is refused',
  async (kernels) => {
    await expect(createGpuEngine(device(), await demo(), { kernels })).rejects.toMatchObject({
      code: 'invalid-config',
    });
  },
);

test("compiler errors carry the replacement's own line and column", async () => {
  const source = '@compute @workgroup_size(LANES)\nfn main() {\n  output[0] = missing;\n}';
  expect(await compileKernel(device(), 'norm', source)).toMatchObject([
    { severity: 'error', line: 3, column: 15, length: 7 },
  ]);
  await expect(
    createGpuEngine(device(), await demo(), { kernels: { norm: { source, file: 'mine.wgsl' } } }),
  ).rejects.toMatchObject({
    code: 'kernel-compile',
    message: expect.stringContaining('mine.wgsl:3:15: '),
  });
});

test.each([
  ['no entry point', 'fn helper() {}'],
  [
    'a binding of its own',
    '@group(0) @binding(9) var<uniform> mine: f32;\n@compute @workgroup_size(1) fn main() { output[0] = mine; }',
  ],
  ['a name that is taken', 'const LANES = 8u;\n@compute @workgroup_size(1) fn main() {}'],
])('a replacement with %s does not compile', async (_, source) => {
  expect(await compileKernel(device(), 'norm', source)).toContainEqual(expect.objectContaining({ severity: 'error' }));
});

test('Dawn prints nothing on stdout, even for a bad shader, and lets the process exit', () => {
  const url = (path: string) => JSON.stringify(pathToFileURL(join(ROOT, 'src', path)).href);
  const script = `
    const { openDawn } = await import(${url('main/gpu/dawn.ts')});
    const { compileKernel } = await import(${url('core/gpu/pipelines.ts')});
    const { device } = await openDawn();
    await compileKernel(device, 'norm', 'nonsense');
    await compileKernel(device, 'norm', '@compute @workgroup_size(1) fn main() { return; output[0] = 1.0; }');`;
  const { status, stdout } = spawnSync(process.execPath, ['--input-type=module', '-e', script], {
    encoding: 'utf8',
    timeout: 100_000,
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
