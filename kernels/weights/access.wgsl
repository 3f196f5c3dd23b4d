// A matrix stays in its storage type. Its rows are read in groups of 32 values, and a group in quads of 4:
//   open_group(row, group) -> Group      reads what the 32 values share, such as their scale
//   group_quad(opened, quad) -> vec4f    gives values 4 * quad to 4 * quad + 3 of them
// The last group of a row may reach past its end, where the values mean nothing.

const GROUP = 32u;
const QUADS = 8u;

fn weight_at(row: u32, column: u32) -> f32 {
  return group_quad(open_group(row, column / GROUP), (column % GROUP) / 4u)[column % 4u];
}

// A word's two F16 values, from their bits. WGSL lets unpack2x16float flush a subnormal to zero, and most scales of
// Q6_K are subnormal. No step here makes a subnormal F32.
fn f16_pair(word: u32) -> vec2f {
  let halves = vec2u(word & 0xffffu, word >> 16u);
  let magnitude = halves & vec2u(0x7fffu);
  let subnormal = bitcast<vec2u>(vec2f(magnitude) * 0x1p-24f);
  // The exponent's bias goes from 15 to 127. That of infinity and NaN goes from 31 to 255.
  let rebias = select(vec2u(112u << 23u), vec2u(224u << 23u), magnitude >= vec2u(0x7c00u));
  let wide = select((magnitude << vec2u(13u)) + rebias, subnormal, magnitude < vec2u(0x400u));
  return bitcast<vec2f>(wide | ((halves & vec2u(0x8000u)) << vec2u(16u)));
}

// Each of a word's four bytes, under a mask.
fn byte_fields(word: u32, mask: u32) -> vec4f {
  return vec4f((vec4u(word) >> vec4u(0u, 8u, 16u, 24u)) & vec4u(mask));
}

fn signed_bytes(word: u32) -> vec4f {
  return byte_fields(word ^ 0x80808080u, 0xffu) - 128.0;
}

// The 6-bit scale and minimum of one of the 8 groups of a Q4_K or Q5_K block, times the block's two F16 factors.
fn k_scale_and_minimum(block: u32, group: u32) -> vec2f {
  let shift = 8u * (group % 4u);
  let bytes = vec3u(weights[block + 1u], weights[block + 2u], weights[block + 3u]) >> vec3u(shift);
  let early = bytes.xy & vec2u(63u);
  let late = (vec2u(bytes.z, bytes.z >> 4u) & vec2u(15u)) | ((bytes.xy >> vec2u(2u)) & vec2u(48u));
  return f16_pair(weights[block]) * vec2f(select(early, late, group >= 4u));
}
