// output = input times the transposed weights, plus bias. A split matrix takes one dispatch a part.
// matvec has the same bindings, with one token.

struct Params {
  tokens: u32,
  columns: u32,
  first_row: u32, // of this part, in the whole matrix
  rows: u32,      // in this part
  row_words: u32,
  all_rows: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<f32>;         // [tokens, columns]
@group(0) @binding(2) var<storage, read> weights: array<u32>;       // [rows, columns], packed
@group(0) @binding(3) var<storage, read> bias: array<f32>;          // [all_rows], zeros where the model has none
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [tokens, all_rows]

fn input_quad(at: u32) -> vec4f {
  return vec4f(input[at], input[at + 1u], input[at + 2u], input[at + 3u]);
}

// Four consecutive rows or tokens. Those past the end repeat the last, so that no read leaves its buffer.
fn four_below(first: u32, count: u32) -> vec4u {
  return min(first + vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
}

// Adds the bias and stores one result, unless it lies outside this dispatch.
fn store_sum(token: u32, row: u32, sum: f32) {
  if (token < params.tokens && row < params.rows) {
    let whole_row = params.first_row + row;
    output[token * params.all_rows + whole_row] = at_precision(sum + bias[whole_row]);
  }
}

// One row times one token, over the columns after the last whole group.
fn dot_tail(token: u32, row: u32) -> f32 {
  var sum = 0.0;
  for (var column = params.columns - params.columns % GROUP; column < params.columns; column++) {
    sum += weight_at(row, column) * input[token * params.columns + column];
  }
  return sum;
}
