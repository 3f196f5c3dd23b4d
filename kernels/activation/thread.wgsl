fn sigmoid(x: f32) -> f32 {
  let e = decay(-abs(x));
  return select(1.0, e, x < 0.0) / (1.0 + e);
}

// The normal distribution function, by Abramowitz and Stegun's 7.1.26: within 1e-7.
fn normal_cdf(x: f32) -> f32 {
  let z = abs(x) * 0.70710678;
  let t = 1.0 / (1.0 + 0.3275911 * z);
  let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  let tail = 0.5 * series * decay(-z * z);
  return select(1.0 - tail, tail, x < 0.0);
}

fn activate(x: f32) -> f32 {
  // max(x, 0.0) would turn NaN into 0.
  let positive = select(x, 0.0, x < 0.0);
  switch (params.kind) {
    case SILU: { return x * sigmoid(x); }
    case GELU: { return x * normal_cdf(x); }
    // (1 + tanh(u)) / 2 is sigmoid(2u), which cannot overflow.
    case GELU_TANH: { return x * sigmoid(1.5957691216 * (x + 0.044715 * x * x * x)); }
    case QUICK_GELU: { return x * sigmoid(1.702 * x); }
    case RELU: { return positive; }
    case RELU2: { return positive * positive; }
    case SIGMOID: { return sigmoid(x); }
    case IDENTITY, default: { return x; }
  }
}

// Unlike min, it keeps NaN.
fn at_most_limit(x: f32) -> f32 {
  return select(x, params.limit, params.limit != 0.0 && x > params.limit);
}

// One thread for each value.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index >= params.count) {
    return;
  }
  var value = activate(at_most_limit(input[index]));
  if (params.gated == 1u) {
    value *= params.up_offset - at_most_limit(-at_most_limit(up[index]));
  }
  output[index] = at_precision(value);
}
