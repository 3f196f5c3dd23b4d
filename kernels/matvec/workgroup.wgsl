// One workgroup for each row. Neighbouring lanes read neighbouring quads.
@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
  let row = workgroup_index(workgroup);
  if (row >= params.rows) {
    return;
  }
  let quad = lane % QUADS;
  var sum = 0.0;
  for (var group = lane / QUADS; group < params.columns / GROUP; group += LANES / QUADS) {
    sum += dot(group_quad(open_group(row, group), quad), input_quad(group * GROUP + quad * 4u));
  }
  let total = workgroup_sum(lane, sum);
  if (lane == 0u) {
    store_sum(0u, row, total + dot_tail(0u, row));
  }
}
