// Q8_0: 32 values in 9 words. Word 0: two bytes of padding, then the F16 scale. Words 1-8: signed bytes.

struct Group { start: u32, scale: f32 }

fn open_group(row: u32, group: u32) -> Group {
  let block = row * params.row_words + group * 9u;
  return Group(block + 1u, f16_pair(weights[block]).y);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  return group.scale * signed_bytes(weights[group.start + quad]);
}
