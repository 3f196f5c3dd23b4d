// Adds one expert's results to the rows of the tokens that chose it, each by its share. Each expert that is used takes
// one dispatch, after its products in matmul or matvec and its activation. The output starts as zeros.

struct Params {
  rows: u32,        // the tokens that chose this expert
  width: u32,
  first_entry: u32, // row r of `results` belongs to the token choosers[first_entry + r]
  expert: u32,
  experts: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> results: array<f32>;       // [rows, width]
@group(0) @binding(2) var<storage, read> choosers: array<u32>;      // each used expert's tokens, in turn
@group(0) @binding(3) var<storage, read> shares: array<f32>;        // [tokens, experts]
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [tokens, width]
