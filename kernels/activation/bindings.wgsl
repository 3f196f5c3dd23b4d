// output = activation(input), times `up` in a gated FFN.

const SILU = 0u;
const GELU = 1u;
const GELU_TANH = 2u;
const QUICK_GELU = 3u;
const RELU = 4u;
const RELU2 = 5u;

struct Params {
  count: u32,
  kind: u32,  // one of the constants above
  gated: u32, // 0 where `up` is a placeholder
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [count]
@group(0) @binding(2) var<storage, read> up: array<f32>;            // [count]
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [count]
