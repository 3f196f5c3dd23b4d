// The two orders of a head's outputs. Hugging Face keeps the first members of all RoPE pairs, then the second ones;
// llama.cpp's Llama keeps each pair together. Both functions count through any number of heads.

/** Where the adjacent-pair order keeps what Hugging Face's has at `index`. */
export function pairedIndex(index: number, headDim: number): number {
  const inHead = index % headDim;
  const half = headDim / 2;
  return index - inHead + (inHead < half ? 2 * inHead : 2 * (inHead - half) + 1);
}

/** Where Hugging Face's order keeps what the adjacent-pair order has at `index`. */
export function unpairedIndex(index: number, headDim: number): number {
  const inHead = index % headDim;
  return index - inHead + (inHead >> 1) + (inHead & 1) * (headDim / 2);
}
