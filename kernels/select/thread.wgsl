// One thread for each value that this input gives.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  let column = index % params.size;
  let group = (index / params.size) % params.repeats;
  let token = index / (params.size * params.repeats);
  if (token >= params.tokens) {
    return;
  }
  let value = input[token * params.input_width + params.first + group * params.stride + column];
  output[(token * params.repeats + group) * params.group_width + params.offset + column] = at_precision(value);
}
