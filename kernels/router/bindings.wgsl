// From each expert's logit to its share in the mix, which is 0 unless it is chosen. EXPERTS is a constant.
// The top_k best by score plus bias are chosen, from the top_groups groups whose two best add up to most. Of equals,
// the first wins. A chosen expert's share is its score, without the bias, times `scale` and its own scale.

struct Params {
  tokens: u32,
  by_sigmoid: u32, // 1: a score is the sigmoid of its logit. 0: the scores are the softmax of all
  top_k: u32,
  groups: u32,     // of consecutive experts
  top_groups: u32,
  normalized: u32, // 1: the chosen scores are divided by their sum plus 1e-20
  scale: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<f32>;        // [tokens, EXPERTS]
@group(0) @binding(2) var<storage, read> bias: array<f32>;          // [EXPERTS], zeros where the model has none
@group(0) @binding(3) var<storage, read> scales: array<f32>;        // [EXPERTS], ones where the model has none
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [tokens, EXPERTS]
