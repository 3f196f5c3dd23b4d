fn sigmoid(x: f32) -> f32 {
  let e = decay(-abs(x));
  return select(1.0, e, x < 0.0) / (1.0 + e);
}

// ln(1 + e) is 2 atanh(e / (2 + e)). Its series keeps a small e, which 1 + e would round away.
fn softplus(x: f32) -> f32 {
  let e = decay(-abs(x));
  let ratio = e / (2.0 + e);
  var series = 0.0;
  for (var odd = 15; odd > 0; odd -= 2) {
    series = series * ratio * ratio + 1.0 / f32(odd);
  }
  return select(x, 0.0, x < 0.0) + 2.0 * ratio * series;
}

// What brings the head at `start` to unit length.
fn unit_scale(start: u32) -> f32 {
  var squares = 1e-6;
  for (var row = 0u; row < params.key_dim; row++) {
    squares += qkv[start + row] * qkv[start + row];
  }
  return 1.0 / sqrt(squares);
}

// One thread for each column of a head's state, since no column reads another. It takes the tokens in turn.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let part_head = thread_index(id) / params.value_dim;
  if (part_head >= params.part_heads) {
    return;
  }
  let dim = thread_index(id) % params.value_dim;
  let head = params.first_head + part_head;
  let column = part_head * params.key_dim * params.value_dim + dim;
  let key_width = params.key_heads * params.key_dim;
  let key_head = (head / params.kv_divisor) % params.key_heads;
  let rate = exp(log_rates[head]);

  for (var token = 0u; token < params.tokens; token++) {
    let start = token * (2u * key_width + params.value_heads * params.value_dim);
    let query = start + key_head * params.key_dim;
    let key = query + key_width;
    let value = qkv[start + 2u * key_width + head * params.value_dim + dim];
    let gate = token * params.value_heads + head;
    let kept = decay(-rate * softplus(decays[gate] + bias[head]));
    let key_scale = unit_scale(key);

    var recalled = 0.0;
    for (var row = 0u; row < params.key_dim; row++) {
      recalled += qkv[key + row] * state[column + row * params.value_dim];
    }
    let written = (value - kept * key_scale * recalled) * sigmoid(strengths[gate]) * key_scale;

    var sum = 0.0;
    for (var row = 0u; row < params.key_dim; row++) {
      let updated = kept * state[column + row * params.value_dim] + qkv[key + row] * written;
      state[column + row * params.value_dim] = updated;
      sum += qkv[query + row] * updated;
    }
    output[gate * params.value_dim + dim] = at_precision(sum * unit_scale(query) / sqrt(f32(params.key_dim)));
  }
}
