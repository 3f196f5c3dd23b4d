import { simd } from '../../compute/simd/module.ts';
import { CHUNK_VALUES, chunkArea } from '../../formats/decode/simd.ts';
import { once } from '../../once.ts';
import { argmax } from '../../runtime/sampling.ts';

const totalsArea = once(() => simd().reserve(3 * Float64Array.BYTES_PER_ELEMENT));

/** In nats, of the softmax of `actual` from that of `right`. Rounding moves it by about 1e-7. */
export function klDivergence(right: Float32Array, actual: Float32Array): number {
  const instance = simd();
  const [area, totals] = [chunkArea(), totalsArea()];
  const [rightPeak, actualPeak] = [right[argmax(right)], actual[argmax(actual)]];
  instance.doubles(totals, 3).fill(0);
  for (let first = 0; first < right.length; first += CHUNK_VALUES) {
    const end = Math.min(first + CHUNK_VALUES, right.length);
    const wanted = instance.copyIn(right.subarray(first, end), area.values);
    const found = instance.copyIn(actual.subarray(first, end), area.packed);
    instance.kernels.addDivergence(wanted, found, end - first, rightPeak, actualPeak, totals);
  }
  const [rightTotal, actualTotal, weightedGap] = instance.doubles(totals, 3);
  return Math.max(0, weightedGap / rightTotal + Math.log(actualTotal / rightTotal));
}
