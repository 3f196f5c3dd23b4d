// One thread for each value of the expert's results.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index >= params.rows * params.width) {
    return;
  }
  let token = choosers[params.first_entry + index / params.width];
  let place = token * params.width + index % params.width;
  output[place] = at_precision(output[place] + shares[token * params.experts + params.expert] * results[index]);
}
