// One thread for the whole vocabulary.
@compute @workgroup_size(1)
fn main() {
  var best = 0u;
  for (var token = 1u; token < params.count; token++) {
    best = better(best, token);
  }
  choose(best);
}
