// One thread for each value that this part receives.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  let dim = index % params.head_dim;
  let head = (index / params.head_dim) % params.part_heads;
  let token = index / (params.head_dim * params.part_heads);
  if (token >= params.tokens) {
    return;
  }
  let value = input[(token * params.kv_heads + params.first_head + head) * params.head_dim + dim];
  cache[(head * params.capacity + params.first_token + token) * params.head_dim + dim] = at_precision(value);
}
