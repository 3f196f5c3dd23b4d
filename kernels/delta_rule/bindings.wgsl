// The gated delta rule. For each token in turn, with q and k each divided by sqrt(its sum of squares + 1e-6):
//   state *= exp(-exp(log_rate) * softplus(decay + bias))
//   state += k (v - k state) * sigmoid(strength)
//   output = q state / sqrt(key_dim)
// A state that is split by head takes one dispatch a part.

struct Params {
  tokens: u32,
  key_heads: u32,
  value_heads: u32,
  key_dim: u32,
  value_dim: u32,
  kv_divisor: u32, // value head h reads Q and K head (h / kv_divisor) % key_heads
  first_head: u32, // of this part of the state
  part_heads: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// A row is Q [key_heads, key_dim], K of the same shape, then V [value_heads, value_dim].
@group(0) @binding(1) var<storage, read> qkv: array<f32>;
@group(0) @binding(2) var<storage, read> decays: array<f32>;        // [tokens, value_heads]
@group(0) @binding(3) var<storage, read> strengths: array<f32>;     // [tokens, value_heads]
@group(0) @binding(4) var<storage, read> log_rates: array<f32>;     // [value_heads]
@group(0) @binding(5) var<storage, read> bias: array<f32>;          // [value_heads]
// As the tokens before left it: zeros at the start of a sequence. It stays in F32.
@group(0) @binding(6) var<storage, read_write> state: array<f32>;   // [part_heads, key_dim, value_dim]
@group(0) @binding(7) var<storage, read_write> output: array<f32>;  // [tokens, value_heads, value_dim]
