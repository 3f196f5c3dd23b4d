// output = activation(input), times `up` in a gated FFN.
// Some experts clamp and shift: activation(min(input, limit)) * (clamp(up, -limit, limit) + up_offset).

const SILU = 0u;
const GELU = 1u;
const GELU_TANH = 2u;
const QUICK_GELU = 3u;
const RELU = 4u;
const RELU2 = 5u;
const SIGMOID = 6u;
const IDENTITY = 7u;

struct Params {
  count: u32,
  kind: u32,  // one of the constants above
  gated: u32, // 0 where `up` is a placeholder
  limit: f32, // 0 where there is none
  up_offset: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [count]
@group(0) @binding(2) var<storage, read> up: array<f32>;            // [count]
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [count]
