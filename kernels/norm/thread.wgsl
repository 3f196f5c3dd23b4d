// One thread for each row.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let row = thread_index(id);
  if (row >= params.rows) {
    return;
  }
  let start = row * params.width;

  var mean = 0.0;
  if (params.centered == 1u) {
    for (var i = 0u; i < params.width; i++) {
      mean += input[start + i];
    }
    mean /= f32(params.width);
  }

  var squares = 0.0;
  for (var i = 0u; i < params.width; i++) {
    let value = input[start + i] - mean;
    squares += value * value;
  }
  let scale = 1.0 / sqrt(squares / f32(params.width) + params.epsilon);

  for (var i = 0u; i < params.width; i++) {
    let normalized = (input[start + i] - mean) * scale;
    output[start + i] = at_precision(normalized * (weight[i] + params.weight_offset) + bias[i]);
  }
}
