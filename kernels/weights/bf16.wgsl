// BF16: two values a word, each the upper half of an F32.

struct Group { start: u32 }

fn open_group(row: u32, group: u32) -> Group {
  return Group(row * params.row_words + group * 16u);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let first = weights[group.start + quad * 2u];
  let second = weights[group.start + quad * 2u + 1u];
  return bitcast<vec4f>(vec4u(first << 16u, first & 0xffff0000u, second << 16u, second & 0xffff0000u));
}
