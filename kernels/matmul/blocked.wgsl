// One thread for each 4 rows by 8 tokens, so that each load serves several products.
// Small workgroups spread evenly over a CPU's cores.

// Columns are tokens.
fn four_tokens(at: vec4u) -> mat4x4f {
  return mat4x4f(input_quad(at.x), input_quad(at.y), input_quad(at.z), input_quad(at.w));
}

@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
  let index = workgroup_index(workgroup) * 8u + lane;
  let row_blocks = ceil_div(params.rows, 4u);
  let row = (index % row_blocks) * 4u;
  let token = (index / row_blocks) * 8u;
  if (token >= params.tokens) {
    return;
  }
  let rows = four_below(row, params.rows);
  let early_starts = four_below(token, params.tokens) * params.columns;
  let late_starts = four_below(token + 4u, params.tokens) * params.columns;
  var early = mat4x4f();
  var late = mat4x4f();
  for (var group = 0u; group < params.columns / GROUP; group++) {
    let a = open_group(rows.x, group);
    let b = open_group(rows.y, group);
    let c = open_group(rows.z, group);
    let d = open_group(rows.w, group);
    for (var quad = 0u; quad < QUADS; quad++) {
      let quads = mat4x4f(group_quad(a, quad), group_quad(b, quad), group_quad(c, quad), group_quad(d, quad));
      let block = transpose(quads);
      let column = group * GROUP + quad * 4u;
      early += block * four_tokens(early_starts + column);
      late += block * four_tokens(late_starts + column);
    }
  }
  let sums = array(early, late);
  for (var t = 0u; t < min(8u, params.tokens - token); t++) {
    for (var i = 0u; i < min(4u, params.rows - row); i++) {
      store_sum(token + t, row + i, sums[t / 4u][t % 4u][i] + dot_tail(token + t, row + i));
    }
  }
}
