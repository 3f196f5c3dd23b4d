// output = stream + branch.

struct Params {
  count: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> stream: array<f32>;        // [count]
@group(0) @binding(2) var<storage, read> branch: array<f32>;        // [count]
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [count]
