// MXFP4: 32 values in 5 words. Word 0: three bytes of padding, then the scale's exponent, stored plus 127.
// Words 1-4: values 0-15 in the low nibbles, values 16-31 in the high ones: a sign, and one of eight magnitudes.

// Twice each magnitude, a nibble apiece: 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
const DOUBLED_MAGNITUDES = 0xc8643210u;

struct Group { start: u32, half_scale: f32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + group * 5u;
  let exponent = weights[block] >> 24u;
  // Half the scale is finite at every exponent, and subnormal at the lowest two.
  return Group(block + 1u, bitcast<f32>(select((exponent - 1u) << 23u, 0x200000u << exponent, exponent < 2u)));
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.start + (quad & 3u)];
  let codes = vec4u(select(word, word >> 4u, quad >= 4u)) >> vec4u(0u, 8u, 16u, 24u);
  let doubled = vec4f((vec4u(DOUBLED_MAGNITUDES) >> (4u * (codes & vec4u(7u)))) & vec4u(15u));
  return group.half_scale * select(doubled, -doubled, (codes & vec4u(8u)) != vec4u(0u));
}
