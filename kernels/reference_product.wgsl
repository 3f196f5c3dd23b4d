// The reference's matrix product. It shares nothing with the engine's kernels, which are what a diagnosis may be testing.
// It adds the same terms in the same order as simd/matmul.ts, to give the CPU's very bits: eight running sums over a
// strip of 1,024 columns, joined pairwise, and then the strips from left to right.

// Whether this adapter's fma() rounds once. WGSL lets it round twice.
override FUSES: bool;

struct Params {
  tokens: u32,
  rows: u32,
  // The columns in fours: an even number.
  quads: u32,
  // 1.0, which the compiler cannot know. A sum written as fma(a, one, b) is one that it cannot reorder.
  one: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> input: array<vec4f>;       // [tokens, quads]
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;     // [rows, quads]
@group(0) @binding(3) var<storage, read_write> output: array<f32>;  // [tokens, rows]

// What one thread computes.
const OWN_ROWS = 4u;
const OWN_TOKENS = 2u;
const OWN = OWN_ROWS * OWN_TOKENS;
const STRIP_QUADS = 256u;

// What was lost when a + b was rounded to `sum`.
fn lost_in_sum(a: vec4f, b: vec4f, sum: vec4f) -> vec4f {
  let of_b = sum - a;
  return (a - (sum - of_b)) + (b - of_b);
}

// The same for a * b. Halves of twelve bits multiply exactly.
fn lost_in_product(a: vec4f, b: vec4f, product: vec4f) -> vec4f {
  let top_a = bitcast<vec4f>(bitcast<vec4u>(a) & vec4u(0xfffff000u));
  let top_b = bitcast<vec4f>(bitcast<vec4u>(b) & vec4u(0xfffff000u));
  return (((top_a * top_b - product) + top_a * (b - top_b)) + (a - top_a) * top_b) + (a - top_a) * (b - top_b);
}

// An inexact a + b goes to its odd neighbour, so that rounding it again cannot mistake it for a tie.
fn sum_rounded_to_odd(a: vec4f, b: vec4f) -> vec4f {
  let sum = a + b;
  let lost = lost_in_sum(a, b, sum);
  let bits = bitcast<vec4u>(sum);
  let toward_zero = bits - ((bits ^ bitcast<vec4u>(lost)) >> vec4u(31u));
  return select(bitcast<vec4f>(toward_zero | vec4u(1u)), sum, lost == vec4f(0.0));
}

// a * b + c, rounded once.
fn fused(a: vec4f, b: vec4f, c: vec4f) -> vec4f {
  if (FUSES) {
    return fma(a, b, c);
  }
  let product = a * b;
  let sum = product + c;
  return sum + sum_rounded_to_odd(lost_in_sum(product, c, sum), lost_in_product(a, b, product));
}

fn plus(a: f32, b: f32) -> f32 {
  return fma(a, params.one, b);
}

fn join(low: vec4f, high: vec4f) -> f32 {
  let four = fma(low, vec4f(params.one), high);
  return plus(plus(four.x, four.z), plus(four.y, four.w));
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let first_row = id.x * OWN_ROWS;
  let first_token = id.y * OWN_TOKENS;
  if (first_row >= params.rows || first_token >= params.tokens) {
    return;
  }
  var totals = array<f32, OWN>();
  for (var strip = 0u; strip < params.quads; strip += STRIP_QUADS) {
    var low = array<vec4f, OWN>();
    var high = array<vec4f, OWN>();
    for (var quad = strip; quad < min(strip + STRIP_QUADS, params.quads); quad += 2u) {
      for (var own = 0u; own < OWN; own++) {
        // Past the last row or token, the last is computed again.
        let row = min(first_row + own % OWN_ROWS, params.rows - 1u) * params.quads + quad;
        let token = min(first_token + own / OWN_ROWS, params.tokens - 1u) * params.quads + quad;
        low[own] = fused(weights[row], input[token], low[own]);
        high[own] = fused(weights[row + 1u], input[token + 1u], high[own]);
      }
    }
    for (var own = 0u; own < OWN; own++) {
      totals[own] = plus(totals[own], join(low[own], high[own]));
    }
  }
  for (var own = 0u; own < OWN; own++) {
    let row = first_row + own % OWN_ROWS;
    let token = first_token + own / OWN_ROWS;
    if (row < params.rows && token < params.tokens) {
      output[token * params.rows + row] = totals[own];
    }
  }
}
