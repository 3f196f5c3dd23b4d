// Picks the first of the largest logits, after the repetition penalty. NaN never wins.

struct Params {
  count: u32,
  penalty: f32,
}

const SEEN = 1u;
const STOPS = 2u;

struct Choice {
  token: u32,
  stop: u32, // 1 where the token ends generation
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> logits: array<f32>;       // [count]
@group(0) @binding(2) var<storage, read_write> marks: array<u32>;  // [count]: SEEN and STOPS bits
@group(0) @binding(3) var<storage, read_write> choice: Choice;

fn penalized(token: u32) -> f32 {
  let logit = logits[token];
  if ((marks[token] & SEEN) == 0u || params.penalty == 1.0) {
    return logit;
  }
  return select(logit * params.penalty, logit / params.penalty, logit > 0.0);
}

// The better of two tokens. Where every logit is NaN, the last token wins, as on the CPU.
fn better(a: u32, b: u32) -> u32 {
  let early = penalized(min(a, b));
  let late = penalized(max(a, b));
  return select(min(a, b), max(a, b), is_nan(early) || (!is_nan(late) && late > early));
}

fn choose(token: u32) {
  choice = Choice(token, u32((marks[token] & STOPS) != 0u));
  marks[token] |= SEEN;
}
