import { setFlagsFromString } from 'node:v8';
import { simd } from '../../core/compute/simd/module.ts';

/**
 * WebAssembly's vectors have 128 bits, and V8 can join pairs of them into AVX2's 256, which nearly doubles the speed
 * of a product. V8 calls that experimental. So it is used only in the release whose machine code our tests hold to the
 * same bits as without it: the one in the Node that package.json pins.
 */
const TESTED_V8 = '13.6.233.';

export const CAN_WIDEN = process.arch === 'x64' && process.versions.v8.startsWith(TESTED_V8);

/** For the rest of this thread's life. It speeds up only loops that have not yet run long. */
export function useWideVectors(): void {
  if (!CAN_WIDEN) return;
  setFlagsFromString('--experimental-wasm-revectorize');
  simd().integers(simd().kernels.WIDE_VECTORS.value, 1)[0] = 1;
}
