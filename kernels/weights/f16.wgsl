// F16: two values a word.

struct Group { start: u32 }

fn open_group(row: u32, group: u32) -> Group {
  return Group(row * params.row_words + group * 16u);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let at = group.start + quad * 2u;
  return vec4f(f16_pair(weights[at]), f16_pair(weights[at + 1u]));
}
