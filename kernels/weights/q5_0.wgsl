// Q5_0: 32 values in 6 words. Word 0: two bytes of padding, then the F16 scale. Word 1: each value's fifth bit.
// Words 2-5: values 0-15 in the low nibbles, values 16-31 in the high ones. Each value is stored plus 16.

struct Group { start: u32, scale: f32, fifth_bits: u32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + group * 6u;
  return Group(block + 2u, f16_pair(weights[block]).y, weights[block + 1u]);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.start + (quad & 3u)];
  let low = byte_fields(select(word, word >> 4u, quad >= 4u), 15u);
  let has_fifth = (vec4u(group.fifth_bits >> (4u * quad)) & vec4u(1u, 2u, 4u, 8u)) != vec4u();
  return group.scale * select(low - 16.0, low, has_fifth);
}
