// output[token] = base[token] + scale * table[ids[token]]. A split table takes one dispatch a part.

struct Params {
  tokens: u32,
  columns: u32,
  first_row: u32, // of this part, in the whole table
  rows: u32,      // in this part
  row_words: u32,
  scale: f32,
  has_base: u32,  // 0 where `base` is a placeholder
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> ids: array<u32>;           // [tokens]
@group(0) @binding(2) var<storage, read> weights: array<u32>;       // [rows, columns], packed
@group(0) @binding(3) var<storage, read> base: array<f32>;          // [tokens, columns]
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [tokens, columns]
