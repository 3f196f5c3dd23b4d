// F32: one value a word.

struct Group { start: u32 }

fn open_group(row: u32, group: u32) -> Group {
  return Group(row * params.row_words + group * 32u);
}

fn group_quad(group: Group, quad: u32) -> vec4f {
  let at = group.start + quad * 4u;
  return bitcast<vec4f>(vec4u(weights[at], weights[at + 1u], weights[at + 2u], weights[at + 3u]));
}
