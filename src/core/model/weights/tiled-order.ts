// llama.cpp repeats key heads as a whole where Hugging Face repeats each, so its files order the value heads to match.
import type { Tiling } from './layout.ts';

/** Where the tiled order keeps what Hugging Face's has at `index`. */
export function tiledIndex(index: number, { first, headDim, heads, groups }: Tiling): number {
  if (index < first) return index;
  const head = Math.floor((index - first) / headDim);
  const groupSize = heads / groups;
  const tiledHead = (head % groupSize) * groups + Math.floor(head / groupSize);
  return index + (tiledHead - head) * headDim;
}

/** Where Hugging Face's order keeps what the tiled order has at `index`. */
export function untiledIndex(index: number, tiling: Tiling): number {
  return tiledIndex(index, { ...tiling, groups: tiling.heads / tiling.groups });
}
