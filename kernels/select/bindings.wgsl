// Copies a run of the input's columns into each group of the output's row. Each input takes one dispatch.

struct Params {
  tokens: u32,
  input_width: u32,
  repeats: u32,     // the groups in a row of the output
  group_width: u32,
  offset: u32,      // where this input's run begins in a group
  first: u32,       // group g gets the input's columns from first + g * stride on
  stride: u32,
  size: u32,        // of the run
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [tokens, input_width]
@group(0) @binding(2) var<storage, read_write> output: array<f32>;  // [tokens, repeats, group_width]
