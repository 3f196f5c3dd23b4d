// Appended to every kernel, for those that sum across a workgroup.

var<workgroup> lane_sums: array<f32, LANES>;

// The sum of every lane's value. All lanes must call it. It assumes no subgroup size.
fn workgroup_sum(lane: u32, value: f32) -> f32 {
  lane_sums[lane] = value;
  workgroupBarrier();
  if (lane < 8u) {
    var sum = value;
    for (var other = lane + 8u; other < LANES; other += 8u) {
      sum += lane_sums[other];
    }
    lane_sums[lane] = sum;
  }
  workgroupBarrier();
  var total = 0.0;
  for (var other = 0u; other < 8u; other++) {
    total += lane_sums[other];
  }
  workgroupBarrier();
  return total;
}
