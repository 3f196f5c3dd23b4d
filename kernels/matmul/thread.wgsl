// One thread for each token and row.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let token = thread_index(id) / params.rows;
  let row = thread_index(id) % params.rows;
  if (token >= params.tokens) {
    return;
  }
  var sum = 0.0;
  for (var group = 0u; group < params.columns / GROUP; group++) {
    let opened = open_group(row, group);
    for (var quad = 0u; quad < QUADS; quad++) {
      sum += dot(group_quad(opened, quad), input_quad(token * params.columns + group * GROUP + quad * 4u));
    }
  }
  store_sum(token, row, sum + dot_tail(token, row));
}
