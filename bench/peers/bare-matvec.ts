// The peer of the engine's decode: f32 matrix-vector kernels that share no code with it.
import { randomValues } from '../../test/support/packed.ts';

const [ROWS, COLUMNS] = [4096, 1024];
const LEAST_SECONDS = 0.5;
const STORAGE_AND_COPY_DST = 0x88;

const BINDINGS = `
  const QUADS = ${COLUMNS / 4}u;
  @group(0) @binding(0) var<storage, read> weights: array<vec4f>;
  @group(0) @binding(1) var<storage, read> input: array<vec4f>;
  @group(0) @binding(2) var<storage, read_write> output: array<f32>;`;

/** The first suits a software adapter, and the second a GPU. */
const KERNELS = [
  {
    workgroups: ROWS / 64,
    code: `@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
      var sum = 0.0;
      for (var i = 0u; i < QUADS; i++) { sum += dot(weights[id.x * QUADS + i], input[i]); }
      output[id.x] = sum;
    }`,
  },
  {
    workgroups: ROWS,
    code: `var<workgroup> sums: array<f32, 64>;
    @compute @workgroup_size(64) fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
      var sum = 0.0;
      for (var i = lane; i < QUADS; i += 64u) { sum += dot(weights[row.x * QUADS + i], input[i]); }
      sums[lane] = sum;
      for (var half = 32u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if (lane < half) { sums[lane] += sums[lane + half]; }
      }
      if (lane == 0u) { output[row.x] = sums[0]; }
    }`,
  },
];

/** What it gives measures the faster of the two kernels, in weights a second. */
export async function bareMatvec(device: GPUDevice): Promise<() => Promise<number>> {
  const entries = [ROWS * COLUMNS, COLUMNS, ROWS].map((count, binding) => {
    const buffer = device.createBuffer({ size: 4 * count, usage: STORAGE_AND_COPY_DST });
    device.queue.writeBuffer(buffer, 0, randomValues(count, binding));
    return { binding, resource: { buffer } };
  });

  const timed = [];
  for (const { code, workgroups } of KERNELS) {
    const module = device.createShaderModule({ code: BINDINGS + code });
    const pipeline = await device.createComputePipelineAsync({ layout: 'auto', compute: { module } });
    const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    const measure = async () => {
      for (let repeats = 1; ; repeats *= 2) {
        const start = performance.now();
        const encoder = device.createCommandEncoder();
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, group);
        for (let repeat = 0; repeat < repeats; repeat++) pass.dispatchWorkgroups(workgroups);
        pass.end();
        device.queue.submit([encoder.finish()]);
        await device.queue.onSubmittedWorkDone();
        const seconds = (performance.now() - start) / 1000;
        if (seconds >= LEAST_SECONDS) return (repeats * ROWS * COLUMNS) / seconds;
      }
    };
    timed.push({ measure, speed: await measure() });
  }
  return timed.toSorted((a, b) => b.speed - a.speed)[0].measure;
}
