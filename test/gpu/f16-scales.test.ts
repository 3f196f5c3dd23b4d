import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/fixtures.ts';
import { useDevice } from '../support/gpu.ts';

const device = useDevice();
const [STORAGE_AND_COPY_SOURCE, MAP_READ_AND_COPY_TARGET, MAP_READ] = [0x84, 0x9, 0x1];

test('no kernel leaves F16 to a built-in that may flush subnormals', () => {
  const files = globSync(join(ROOT, 'kernels', '**', '*.wgsl'));
  expect(files.length).toBeGreaterThan(0);
  expect(files.filter((file) => /(unpack2x16float|quantizeToF16)\(/.test(readFileSync(file, 'utf8')))).toEqual([]);
});

test('the kernels decode every F16 exactly', async () => {
  const [decoder] = /^fn f16_pair[^]*?^}/m.exec(readFileSync(join(ROOT, 'kernels', 'weights', 'access.wgsl'), 'utf8'))!;
  const code = `${decoder}
    @group(0) @binding(0) var<storage, read_write> output: array<vec2f>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
      output[id.x] = f16_pair((2u * id.x) | ((2u * id.x + 1u) << 16u));
    }`;
  const [gpu, size] = [device(), 4 * 65536];
  const pipeline = gpu.createComputePipeline({ layout: 'auto', compute: { module: gpu.createShaderModule({ code }) } });
  const buffer = gpu.createBuffer({ size, usage: STORAGE_AND_COPY_SOURCE });
  const copy = gpu.createBuffer({ size, usage: MAP_READ_AND_COPY_TARGET });
  const commands = gpu.createCommandEncoder();
  const pass = commands.beginComputePass();
  pass.setPipeline(pipeline);
  const entries = [{ binding: 0, resource: { buffer } }];
  pass.setBindGroup(0, gpu.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(65536 / 2 / 64);
  pass.end();
  commands.copyBufferToBuffer(buffer, 0, copy, 0, size);
  gpu.queue.submit([commands.finish()]);
  await copy.mapAsync(MAP_READ);

  const found = new Float32Array(copy.getMappedRange());
  const expected = new Float16Array(Uint16Array.from({ length: 65536 }, (_, bits) => bits).buffer);
  expect([...expected.keys()].filter((bits) => !Object.is(found[bits], expected[bits]))).toEqual([]);
});
