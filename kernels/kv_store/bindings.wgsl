// Appends keys, or values, to the cache. A cache that is split by head takes one dispatch a part.

struct Params {
  tokens: u32,
  first_token: u32, // where the first of them goes in the sequence
  kv_heads: u32,
  head_dim: u32,
  first_head: u32,  // of this part
  part_heads: u32,
  capacity: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;        // [tokens, kv_heads, head_dim]
@group(0) @binding(2) var<storage, read_write> cache: array<f32>;  // [part_heads, capacity, head_dim]
