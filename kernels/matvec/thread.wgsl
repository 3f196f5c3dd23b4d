// One thread for each row.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let row = thread_index(id);
  if (row >= params.rows) {
    return;
  }
  var sum = 0.0;
  for (var group = 0u; group < params.columns / GROUP; group++) {
    let opened = open_group(row, group);
    for (var quad = 0u; quad < QUADS; quad++) {
      sum += dot(group_quad(opened, quad), input_quad(group * GROUP + quad * 4u));
    }
  }
  store_sum(0u, row, sum + dot_tail(0u, row));
}
