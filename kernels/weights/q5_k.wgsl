// Q5_K: 256 values in 44 words. Words 0-3: scales and minimums. Words 4-11: bit g of byte i is the fifth bit of
// value i of group g. Words 12-43: each 8 words hold two groups, the even one in the low nibbles.

struct Group { block: u32, index: u32, scale: f32, minimum: f32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + (group >> 3u) * 44u;
  let factors = k_scale_and_minimum(block, group & 7u);
  return Group(block, group & 7u, factors.x, factors.y);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.block + 12u + (group.index & 6u) * 4u + quad];
  let low = select(word, word >> 4u, (group.index & 1u) == 1u) & 0x0f0f0f0fu;
  let fifth = (weights[group.block + 4u + quad] >> group.index) & 0x01010101u;
  return group.scale * byte_fields(low | (fifth * 16u), 31u) - group.minimum;
}
