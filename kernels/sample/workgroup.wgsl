var<workgroup> lane_best: array<u32, LANES>;

// One workgroup for the whole vocabulary.
@compute @workgroup_size(LANES)
fn main(@builtin(local_invocation_index) lane: u32) {
  var best = 0u;
  for (var token = lane; token < params.count; token += LANES) {
    best = better(best, token);
  }
  lane_best[lane] = best;
  workgroupBarrier();
  storageBarrier();
  if (lane == 0u) {
    for (var other = 1u; other < LANES; other++) {
      best = better(best, lane_best[other]);
    }
    choose(best);
  }
}
