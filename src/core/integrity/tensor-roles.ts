// What a tensor's name says about the values that it may hold, in any architecture.
import type { StoredTensor } from '../formats/artifact.ts';

/** Attention masks, which checkpoints store as zeros and ones, or zeros and minus infinity. */
export function isMask({ name, shape }: StoredTensor): boolean {
  return /(^|[._])(mask|masked_bias)$/.test(name) || (/(attn|attention)\.bias$/.test(name) && shape.length > 1);
}

/** GGUF's divisors of RoPE's frequencies. A huge one is how a pair is left still. */
export function isRopeTable({ name }: StoredTensor): boolean {
  return /^rope_(freqs|factors_long|factors_short)\.weight$/.test(name);
}

/** A table with a row for each token or position. The rows of unused ones may be zeros. */
export function isLookupTable({ name }: StoredTensor): boolean {
  return /embed|embd|lm_head|(^|\.)(wte|wpe|shared|decoder|proj_out)\.weight$|^output\.weight$|codebook/.test(name);
}

export function isTokenTable({ name, shape }: StoredTensor): boolean {
  return (
    shape.length === 2 &&
    /(^|\.)(token_embd|embed_tokens|tok_embeddings|word_embeddings|embed_in|wte)\.weight$/.test(name)
  );
}

/** Matrices that begin training as zeros, and that some published models leave so. */
export function mayBeAllZeros({ name }: StoredTensor): boolean {
  return !/weight$/.test(name) || /lora|adapter|token_type|zero_conv|controlnet|ada_?ln|modulation/i.test(name);
}

/** What some savers write and others do not: buffers that the runtime computes, and second names of tied tables. */
export function mayBeLeftOut(tensor: StoredTensor): boolean {
  return isLookupTable(tensor) || /(inv_freq|position_ids|token_type_ids|num_batches_tracked)$/.test(tensor.name);
}
