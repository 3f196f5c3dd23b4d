// Experts, or groups of them, and which of them can no longer be taken.
struct Field { merits: array<f32, EXPERTS>, is_out: array<bool, EXPERTS> }

var<private> scores: array<f32, EXPERTS>;

fn score_experts(start: u32) {
  if (params.by_sigmoid == 1u) {
    for (var expert = 0u; expert < EXPERTS; expert++) {
      let e = decay(-abs(logits[start + expert]));
      scores[expert] = select(1.0, e, logits[start + expert] < 0.0) / (1.0 + e);
    }
    return;
  }
  var highest = LOWEST;
  for (var expert = 0u; expert < EXPERTS; expert++) {
    highest = select(highest, logits[start + expert], logits[start + expert] > highest);
  }
  var total = 0.0;
  for (var expert = 0u; expert < EXPERTS; expert++) {
    scores[expert] = decay(logits[start + expert] - highest);
    total += scores[expert];
  }
  for (var expert = 0u; expert < EXPERTS; expert++) {
    scores[expert] /= total;
  }
}

// Takes the best that is left in [first, end). A NaN beats any number, so that it reaches the output.
fn take_best(field: ptr<function, Field>, first: u32, end: u32) -> u32 {
  var best = end;
  var highest = 0.0;
  for (var index = first; index < end; index++) {
    let merit = (*field).merits[index];
    let is_better = best == end || (!is_nan(highest) && (is_nan(merit) || merit > highest));
    if (is_better && !(*field).is_out[index]) {
      best = index;
      highest = merit;
    }
  }
  (*field).is_out[best] = true;
  return best;
}

// Leaves only the experts of the best groups to be taken.
fn keep_best_groups(experts: ptr<function, Field>) {
  let size = EXPERTS / params.groups;
  var groups: Field;
  for (var group = 0u; group < params.groups; group++) {
    for (var member = 0u; member < min(2u, size); member++) {
      let best = take_best(experts, group * size, (group + 1u) * size);
      groups.merits[group] += (*experts).merits[best];
    }
  }
  for (var kept = 0u; kept < params.top_groups; kept++) {
    take_best(&groups, 0u, params.groups);
  }
  for (var expert = 0u; expert < EXPERTS; expert++) {
    (*experts).is_out[expert] = !groups.is_out[expert / size];
  }
}

// One thread for each token.
@compute @workgroup_size(LANES)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (thread_index(id) >= params.tokens) {
    return;
  }
  let start = thread_index(id) * EXPERTS;
  score_experts(start);
  var experts: Field;
  for (var expert = 0u; expert < EXPERTS; expert++) {
    experts.merits[expert] = scores[expert] + bias[expert];
  }
  if (params.top_groups < params.groups) {
    keep_best_groups(&experts);
  }

  var is_chosen: array<bool, EXPERTS>;
  var total = 1e-20;
  for (var place = 0u; place < params.top_k; place++) {
    let expert = take_best(&experts, 0u, EXPERTS);
    is_chosen[expert] = true;
    total += scores[expert];
  }
  let divisor = select(1.0, total, params.normalized == 1u);
  for (var expert = 0u; expert < EXPERTS; expert++) {
    let share = scores[expert] / divisor * params.scale * scales[expert];
    output[start + expert] = at_precision(select(0.0, share, is_chosen[expert]));
  }
}
