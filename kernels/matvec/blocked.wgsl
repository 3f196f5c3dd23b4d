// One thread for each 4 rows, which share each load of the input. Small workgroups spread evenly over a CPU's cores.
@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) lane: u32) {
  let row = (workgroup_index(workgroup) * 8u + lane) * 4u;
  if (row >= params.rows) {
    return;
  }
  let rows = four_below(row, params.rows);
  var sums = vec4f();
  for (var group = 0u; group < params.columns / GROUP; group++) {
    let a = open_group(rows.x, group);
    let b = open_group(rows.y, group);
    let c = open_group(rows.z, group);
    let d = open_group(rows.w, group);
    for (var quad = 0u; quad < QUADS; quad++) {
      let block = mat4x4f(group_quad(a, quad), group_quad(b, quad), group_quad(c, quad), group_quad(d, quad));
      sums += input_quad(group * GROUP + quad * 4u) * block;
    }
  }
  for (var i = 0u; i < 4u; i++) {
    store_sum(0u, row + i, sums[i] + dot_tail(0u, rows[i]));
  }
}
