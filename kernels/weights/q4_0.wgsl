// Q4_0: 32 values in 5 words. Word 0: two bytes of padding, then the F16 scale.
// Words 1-4: values 0-15 in the low nibbles, values 16-31 in the high ones, each stored plus 8.

struct Group { start: u32, scale: f32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + group * 5u;
  return Group(block + 1u, f16_pair(weights[block]).y);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let word = weights[group.start + (quad & 3u)];
  return group.scale * (byte_fields(select(word, word >> 4u, quad >= 4u), 15u) - 8.0);
}
