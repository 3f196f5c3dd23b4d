// `row` counts from the start of the history, and on through the input.
fn value_at(row: u32, column: u32) -> f32 {
  let remembered = params.taps - 1u;
  if (row < remembered) {
    return history[row * params.width + column];
  }
  return input[(row - remembered) * params.width + column];
}

// One thread for each value.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  if (index >= params.tokens * params.width) {
    return;
  }
  let column = index % params.width;
  var sum = bias[column];
  for (var tap = 0u; tap < params.taps; tap++) {
    sum += factors[column * params.taps + tap] * value_at(index / params.width + tap, column);
  }
  output[index] = at_precision(sum);
}
