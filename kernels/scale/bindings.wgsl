// output = input * factor * factors, where `factors` repeats along the input.

struct Params {
  count: u32,
  factor: f32,
  period: u32, // 1, or the width of a row
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [count]
@group(0) @binding(2) var<storage, read> factors: array<f32>;       // [period], a 1 where the model has none
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [count]
