import { FaultlineError } from '../errors.ts';

const SCOPES: { filter: GPUErrorFilter; code: string; explain: (reason: string) => string }[] = [
  // Allocation comes first: a buffer that could not be made fails validation wherever it is used.
  {
    filter: 'out-of-memory',
    code: 'gpu-out-of-memory',
    explain: (reason) => `The GPU ran out of memory. Use a quantized model, a shorter prompt or the CPU.\n${reason}`,
  },
  { filter: 'validation', code: 'gpu-validation', explain: (reason) => `WebGPU refused a command.\n${reason}` },
  { filter: 'internal', code: 'gpu-internal', explain: (reason) => `The GPU's driver failed.\n${reason}` },
];

const losses = new WeakMap<GPUDevice, { info: GPUDeviceLostInfo | null }>();

function watchLoss(device: GPUDevice): { info: GPUDeviceLostInfo | null } {
  const known = losses.get(device);
  if (known) return known;
  const loss: { info: GPUDeviceLostInfo | null } = { info: null };
  void device.lost.then((info) => (loss.info = info));
  losses.set(device, loss);
  return loss;
}

/** A lost device accepts every command and reports no error, so it has to be asked for. */
function requireAlive(device: GPUDevice): void {
  const { info } = watchLoss(device);
  if (!info) return;
  const message = `The GPU device was lost (${info.message || info.reason}). Run again, or use the CPU.`;
  throw new FaultlineError('gpu-device-lost', message, { reason: info.reason });
}

/**
 * Issues commands, and fails by name on any error that they cause. `issue` must make all its WebGPU calls before it
 * returns, so that other users of the device cannot fall inside these scopes; it may return a promise of their results.
 */
export async function guarded<T>(device: GPUDevice, issue: () => T | Promise<T>): Promise<T> {
  requireAlive(device);
  for (const { filter } of SCOPES.toReversed()) device.pushErrorScope(filter);
  const work = (async () => issue())();
  const [outcome, ...errors] = await Promise.allSettled([work, ...SCOPES.map(() => device.popErrorScope())]);
  // A readback on a lost device can fail before the loss is announced.
  if (outcome.status === 'rejected') await device.queue.onSubmittedWorkDone().catch(() => {});
  requireAlive(device);
  if (outcome.status === 'rejected' && outcome.reason instanceof FaultlineError) throw outcome.reason;
  for (const [index, error] of errors.entries()) {
    if (error.status === 'rejected') throw new FaultlineError('gpu-internal', SCOPES[2].explain(String(error.reason)));
    if (error.value) throw new FaultlineError(SCOPES[index].code, SCOPES[index].explain(error.value.message.trim()));
  }
  return work;
}
