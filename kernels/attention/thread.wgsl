// One thread for each token and head. The softmax is taken in one pass: what has been summed so far is scaled down
// whenever a higher score comes.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let index = thread_index(id);
  let head = cache_head(index % params.heads);
  if (index >= params.tokens * params.heads || head >= params.part_heads) {
    return;
  }
  let query = index * HEAD_DIM;
  let visible = visible_keys(index / params.heads);

  var sums: array<f32, VALUE_DIM>;
  var highest = LOWEST;
  var total = 0.0;
  if (params.has_sinks == 1u) {
    highest = sinks[index % params.heads];
    total = 1.0;
  }
  for (var key = visible.x; key < visible.y; key++) {
    let slot = head * params.capacity + key;
    var product = 0.0;
    for (var dim = 0u; dim < HEAD_DIM; dim++) {
      product += queries[query + dim] * keys[slot * HEAD_DIM + dim];
    }
    let score = scaled_score(product);
    let new_highest = select(highest, score, score > highest);
    let kept = decay(highest - new_highest);
    let share = decay(score - new_highest);
    for (var dim = 0u; dim < VALUE_DIM; dim++) {
      sums[dim] = sums[dim] * kept + share * values[slot * VALUE_DIM + dim];
    }
    total = total * kept + share;
    highest = new_highest;
  }

  for (var dim = 0u; dim < VALUE_DIM; dim++) {
    output[index * VALUE_DIM + dim] = at_precision(select(sums[dim] / total, 0.0, visible.x == visible.y));
  }
}
