// One thread for each value of the output.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index >= params.tokens * params.width) {
    return;
  }
  // A value before the turned ones wraps around, and is copied like one after them.
  let dim = index % params.head_dim - params.first_dim;
  var value = input[index];
  if (dim < 2u * params.pairs) {
    let adjacent = params.adjacent == 1u;
    let pair = select(dim % params.pairs, dim / 2u, adjacent);
    let distance = select(params.pairs, 1u, adjacent);
    let is_first = select(dim < params.pairs, dim % 2u == 0u, adjacent);
    let turn = turns[(index / params.width) * params.pairs + pair];
    if (is_first) {
      value = value * turn.x - input[index + distance] * turn.y;
    } else {
      value = value * turn.x + input[index - distance] * turn.y;
    }
  }
  output[index] = at_precision(value);
}
