// Appended to every kernel.

// A dimension holds at most 65,535 workgroups, so a dispatch is a grid this wide. Its last row may have spare ones.
const GRID_WIDTH = 4096u;
const LANES = 64u;
const LOWEST = -3.4028234e38;

fn workgroup_index(group: vec3u) -> u32 {
  return group.y * GRID_WIDTH + group.x;
}

// From global_invocation_id, in a kernel with @workgroup_size(LANES).
fn thread_index(id: vec3u) -> u32 {
  return id.y * (GRID_WIDTH * LANES) + id.x;
}

fn ceil_div(count: u32, size: u32) -> u32 {
  return (count + size - 1u) / size;
}

// By its bits: a compiler may assume that x == x.
fn is_nan(x: f32) -> bool {
  return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

// The nearest F16, ties to even, and infinity past its range, where quantizeToF16 may give anything.
fn round_to_f16(x: f32) -> f32 {
  let magnitude = bitcast<u32>(x) & 0x7fffffffu;
  var rounded = (magnitude + 0xfffu + ((magnitude >> 13u) & 1u)) & 0xffffe000u;
  if (magnitude < 0x38800000u) {
    // Below 2^-14, F16 values are the multiples of 2^-24.
    rounded = bitcast<u32>(round(abs(x) * 0x1p24f) * 0x1p-24f);
  }
  if (magnitude >= 0x477ff000u) {
    // From 65,520 on. A NaN's bits are above infinity's, and stay.
    rounded = max(magnitude, 0x7f800000u);
  }
  return bitcast<f32>(rounded | (bitcast<u32>(x) & 0x80000000u));
}

// Every result goes through this, so that the run has the precision that was asked for.
fn at_precision(x: f32) -> f32 {
  if (ROUND_TO_F16) {
    return round_to_f16(x);
  }
  return x;
}

// exp(x) for x <= 0. The built-in one need not keep NaN, nor give 0 for minus infinity.
fn decay(x: f32) -> f32 {
  return select(select(exp(max(x, -87.0)), 0.0, x < -87.0), x, is_nan(x));
}

// The built-in tanh overflows to NaN on some devices, and loses small values on others.
fn safe_tanh(x: f32) -> f32 {
  let square = x * x;
  let series = x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * (17.0 / 315.0))));
  let e = decay(-2.0 * abs(x));
  let ratio = (1.0 - e) / (1.0 + e);
  return select(select(ratio, -ratio, x < 0.0), series, abs(x) < 0.15);
}
