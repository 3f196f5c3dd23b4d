// output = (input - mean) / sqrt(mean square + epsilon) * (weight + weight_offset) + bias, for each row.

struct Params {
  rows: u32,
  width: u32,
  centered: u32, // 1 in LayerNorm; 0 in RMSNorm, which takes the mean as 0
  epsilon: f32,
  weight_offset: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [rows, width]
@group(0) @binding(2) var<storage, read> weight: array<f32>;        // [width]
@group(0) @binding(3) var<storage, read> bias: array<f32>;          // [width], zeros where the model has none
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [rows, width]
