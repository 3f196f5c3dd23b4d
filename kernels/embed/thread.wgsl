// One thread for each value of the output.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index >= params.tokens * params.columns) {
    return;
  }
  // An ID before this part wraps around, and is left to its own part like one after it.
  let row = ids[index / params.columns] - params.first_row;
  if (row >= params.rows) {
    return;
  }
  var value = params.scale * weight_at(row, index % params.columns);
  if (params.has_base == 1u) {
    value += base[index];
  }
  output[index] = at_precision(value);
}
