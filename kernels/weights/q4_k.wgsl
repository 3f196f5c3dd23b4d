// Q4_K: 256 values in 36 words. Words 0-3: scales and minimums.
// Words 4-35: each 8 words hold two groups, the even one in the low nibbles.

struct Group { start: u32, is_odd: bool, scale: f32, minimum: f32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + (group >> 3u) * 36u;
  let factors = k_scale_and_minimum(block, group & 7u);
  return Group(block + 4u + (group & 6u) * 4u, (group & 1u) == 1u, factors.x, factors.y);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.start + quad];
  return group.scale * byte_fields(select(word, word >> 4u, group.is_odd), 15u) - group.minimum;
}
