export enum Argument {
  /** [queries, heads, headDim] */
  Q,
  /** As `packKeys` and `packValues` leave them. */
  K,
  V,
  /** [queries, 2] i32: the first key that each query sees, and the one after its last. */
  KeyRanges,
  /** [heads] i32. */
  KvHeadOfHead,
  /** [heads]: the score of a key that has no value, or minus infinity. */
  Sinks,
  /** [queries, heads, valueDim] */
  Output,
  Queries,
  /** How many K and V have room for: a multiple of 16. */
  Keys,
  Heads,
  HeadDim,
  ValueDim,
  /** These three are the bits of an f32. Zero is no cap, and no disturbance. */
  Scale,
  Softcap,
  DisturbanceShare,
  DisturbanceSeed,
  /** Each head of each query has twice `Tokens` random draws. This one is for the first score of the first. */
  FirstDraw,
  Tokens,
}
