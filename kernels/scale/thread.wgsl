// One thread for each value.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index < params.count) {
    output[index] = at_precision(input[index] * params.factor * factors[index % params.period]);
  }
}
