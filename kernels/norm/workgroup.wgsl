// One workgroup for each row.
@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let row = workgroup_index(group);
  if (row >= params.rows) {
    return;
  }
  let start = row * params.width;

  var mean = 0.0;
  if (params.centered == 1u) {
    var sum = 0.0;
    for (var i = lane; i < params.width; i += LANES) {
      sum += input[start + i];
    }
    mean = workgroup_sum(lane, sum) / f32(params.width);
  }

  var squares = 0.0;
  for (var i = lane; i < params.width; i += LANES) {
    let value = input[start + i] - mean;
    squares += value * value;
  }
  let scale = 1.0 / sqrt(workgroup_sum(lane, squares) / f32(params.width) + params.epsilon);

  for (var i = lane; i < params.width; i += LANES) {
    let normalized = (input[start + i] - mean) * scale;
    output[start + i] = at_precision(normalized * (weight[i] + params.weight_offset) + bias[i]);
  }
}
