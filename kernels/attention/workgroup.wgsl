// One workgroup for each token and head. It takes LANES keys at a time: each lane scores one key, then sums its own
// dimensions over all of them. What has been summed so far is scaled down whenever a higher score comes.

var<workgroup> scores: array<f32, LANES>;
var<workgroup> shares: array<f32, LANES>;

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
  let index = workgroup_index(group);
  let head = cache_head(index % params.heads);
  if (index >= params.tokens * params.heads || head >= params.part_heads) {
    return;
  }
  let query = index * HEAD_DIM;
  let visible = visible_keys(index / params.heads);

  var sums: array<f32, (VALUE_DIM + LANES - 1u) / LANES>;
  var highest = LOWEST;
  var total = 0.0;
  if (params.has_sinks == 1u) {
    highest = sinks[index % params.heads];
    total = 1.0;
  }
  for (var first = visible.x; first < visible.y; first += LANES) {
    let count = min(LANES, visible.y - first);
    let slot = head * params.capacity + first;
    if (lane < count) {
      var product = 0.0;
      for (var dim = 0u; dim < HEAD_DIM; dim++) {
        product += queries[query + dim] * keys[(slot + lane) * HEAD_DIM + dim];
      }
      scores[lane] = scaled_score(product);
    }
    workgroupBarrier();

    var new_highest = highest;
    for (var key = 0u; key < count; key++) {
      new_highest = select(new_highest, scores[key], scores[key] > new_highest);
    }
    shares[lane] = decay(scores[lane] - new_highest);
    workgroupBarrier();

    let kept = decay(highest - new_highest);
    highest = new_highest;
    total *= kept;
    for (var key = 0u; key < count; key++) {
      total += shares[key];
    }
    for (var dim = lane; dim < VALUE_DIM; dim += LANES) {
      var sum = sums[dim / LANES] * kept;
      for (var key = 0u; key < count; key++) {
        sum += shares[key] * values[(slot + key) * VALUE_DIM + dim];
      }
      sums[dim / LANES] = sum;
    }
  }

  for (var dim = lane; dim < VALUE_DIM; dim += LANES) {
    output[index * VALUE_DIM + dim] = at_precision(select(sums[dim / LANES] / total, 0.0, visible.x == visible.y));
  }
}
