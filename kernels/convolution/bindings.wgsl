// Each value is a sum over its column's last `taps` rows, plus bias. The last tap is the row's own.

struct Params {
  tokens: u32,
  width: u32,
  taps: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [tokens, width]
// The rows before the input, oldest first: zeros at the start of a sequence. The host moves them on.
@group(0) @binding(2) var<storage, read> history: array<f32>;       // [taps - 1, width]
@group(0) @binding(3) var<storage, read> factors: array<f32>;       // [width, taps]
@group(0) @binding(4) var<storage, read> bias: array<f32>;          // [width], zeros where the model has none
@group(0) @binding(5) var<storage, read_write> output: array<f32>;  // [tokens, width]
