import code from '../../../kernels/reference_product.wgsl?raw';
import { VALUE_BYTES } from '../memory-budget.ts';
import type { Multiplier } from '../reference/assistant.ts';
import { Buffers, MAP_READ } from './buffers.ts';
import { guarded } from './failures.ts';

/** What one workgroup of the kernel computes. */
const TILE = { rows: 32, tokens: 16 };

/** Its buffers last until the device is closed. Calls must not overlap. */
export async function createMultiplier(device: GPUDevice): Promise<Multiplier> {
  const buffers = new Buffers(device);
  const native = await multiplierWith(device, buffers, true);
  return (await fuses(native)) ? native : multiplierWith(device, buffers, false);
}

/** The square of 1 + 2^-12 needs 25 bits, and its last is left over only where the square is not rounded first. */
async function fuses(multiply: Multiplier): Promise<boolean> {
  const [input, weights] = [new Float32Array(16), new Float32Array(16)];
  [input[0], weights[0]] = [-1, 1 + 2 ** -11];
  input[8] = weights[8] = 1 + 2 ** -12;
  const [sum] = await multiply(input, weights, 16);
  return sum === 2 ** -24;
}

/** Without `hasFusedAdd` the kernel works the single rounding out itself, which is far slower. */
export async function multiplierWith(device: GPUDevice, buffers: Buffers, hasFusedAdd: boolean): Promise<Multiplier> {
  const pipeline = await guarded(device, () => {
    const compute = { module: device.createShaderModule({ code }), constants: { FUSES: Number(hasFusedAdd) } };
    return device.createComputePipelineAsync({ layout: 'auto', compute });
  });

  function upload(kind: 'uniform' | 'upload', values: Float32Array | Uint32Array): GPUBuffer {
    const buffer = buffers.borrow(kind, values.byteLength);
    device.queue.writeBuffer(buffer, 0, values.buffer, values.byteOffset, values.byteLength);
    return buffer;
  }

  async function multiply(input: Float32Array, weights: Float32Array, columns: number): Promise<Float32Array> {
    for (const kind of ['uniform', 'upload', 'storage', 'readback'] as const) buffers.reclaim(kind);
    const [tokens, rows] = [input.length / columns, weights.length / columns];
    const bytes = tokens * rows * VALUE_BYTES;
    const params = Uint32Array.of(tokens, rows, columns / 4, 0);
    new Float32Array(params.buffer)[3] = 1;
    const [output, readback] = [buffers.borrow('storage', bytes), buffers.borrow('readback', bytes)];
    const bound = [upload('uniform', params), upload('upload', input), upload('upload', weights), output];
    const entries = bound.map((buffer, binding) => ({ binding, resource: { buffer } }));

    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(Math.ceil(rows / TILE.rows), Math.ceil(tokens / TILE.tokens));
    pass.end();
    encoder.copyBufferToBuffer(output, 0, readback, 0, bytes);
    device.queue.submit([encoder.finish()]);
    await Promise.all([device.queue.onSubmittedWorkDone(), readback.mapAsync(MAP_READ, 0, bytes)]);
    const products = new Float32Array(readback.getMappedRange(0, bytes)).slice();
    readback.unmap();
    return products;
  }

  return (input, weights, columns) => guarded(device, () => multiply(input, weights, columns));
}
