// Turns 2 * pairs values of each head, pair by pair, by their token's angles, and copies the rest.

struct Params {
  tokens: u32,
  width: u32, // heads * head_dim
  head_dim: u32,
  pairs: u32,
  adjacent: u32, // 1: pair j is (2j, 2j + 1). 0: it is (j, j + pairs)
  first_dim: u32, // where in a head the turned values begin
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [tokens, width]
// From the host, because WGSL allows sin and cos an error of 2^-11.
@group(0) @binding(2) var<storage, read> turns: array<vec2f>;       // [tokens, pairs]: cosine, sine
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [tokens, width]
