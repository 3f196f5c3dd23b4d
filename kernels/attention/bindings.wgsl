// output = softmax(scores) times values, for each token and head, over the keys that the token sees.
// A cache that is split by head takes one dispatch a part. HEAD_DIM and VALUE_DIM are constants, and mostly equal.

struct Params {
  tokens: u32,
  heads: u32,
  first_token: u32, // the place of the first query in the sequence
  key_count: u32,
  kv_divisor: u32,  // query head h reads KV head (h / kv_divisor) % kv_heads
  kv_heads: u32,
  first_head: u32,  // of this part of the cache
  part_heads: u32,
  capacity: u32,
  first_key: i32,   // earlier keys are hidden
  behind: i32,      // how many earlier keys a query sees
  ahead: i32,       // how many later keys it sees: 0 under a causal mask
  scale: f32,
  softcap: f32,     // 0 where there is none
  has_sinks: u32,   // 0 where `sinks` is a placeholder
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> queries: array<f32>;       // [tokens, heads, HEAD_DIM]
@group(0) @binding(2) var<storage, read> keys: array<f32>;          // [part_heads, capacity, HEAD_DIM]
@group(0) @binding(3) var<storage, read> values: array<f32>;        // [part_heads, capacity, VALUE_DIM]
@group(0) @binding(4) var<storage, read_write> output: array<f32>;  // [tokens, heads, VALUE_DIM]
// The score of one more key, which has no value. It is neither scaled nor capped.
@group(0) @binding(5) var<storage, read> sinks: array<f32>;         // [heads]

// The KV head in this part that serves query head `head`: part_heads or more where another part holds it.
fn cache_head(head: u32) -> u32 {
  return (head / params.kv_divisor) % params.kv_heads - params.first_head;
}

// The first key that a token of this dispatch sees, and the one after its last.
fn visible_keys(token: u32) -> vec2u {
  let position = i32(params.first_token + token);
  let first = max(params.first_key, position - params.behind);
  let end = min(i32(params.key_count), position + params.ahead + 1);
  return vec2u(vec2i(first, max(first, end)));
}

fn scaled_score(product: f32) -> f32 {
  let score = product * params.scale;
  if (params.softcap == 0.0) {
    return score;
  }
  return params.softcap * safe_tanh(score / params.softcap);
}
