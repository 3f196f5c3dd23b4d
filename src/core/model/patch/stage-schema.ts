// The `stages` key of a patch: mistakes that any stage of any block can make.
import { z } from 'zod';

const index = z.int().nonnegative();
const size = z.int().positive();
const valueName = z
  .string()
  .describe('A stage of this layer, "previous." and one of the layer before, or a full name.');

const range = z.strictObject({
  first: index,
  end: size.optional().describe('One past the last. Default: to the end.'),
  every: size.optional().describe('The range recurs in each run of this length.'),
});

const region = z.strictObject({ tokens: range.optional(), columns: range.optional() });

const move = z.strictObject({
  first: index,
  end: size.optional(),
  from: index.describe('Where the values of `first` come from.'),
  step: z.int().optional().describe('How far the source moves on for each next one. Default: 1.'),
  every: size.optional().describe('The source starts again after this many.'),
});

export const NARROW_FLOATS = ['F16', 'BF16', 'BF16_truncated', 'F8_E4M3', 'F8_E5M2'] as const;
export const GGML_CACHE_TYPES = ['Q8_0', 'Q5_1', 'Q5_0', 'Q4_1', 'Q4_0'] as const;

const rounding = z.strictObject({
  type: z.enum([...NARROW_FLOATS, ...GGML_CACHE_TYPES, 'int', 'uint']),
  bits: z.int().min(2).max(16).optional().describe('Of "int", which is symmetric, or "uint", from least to most.'),
  group: size.optional().describe('How many integers share a scale. Default: a row.'),
  rotation: size.optional().describe('Runs of this length are rounded behind a Hadamard rotation.'),
});

/** Applied in the order listed here. */
const valueEdit = z
  .strictObject({
    tokens: z.array(move).describe("Tokens that get other tokens' rows."),
    columns: z.array(move).describe("Columns that get other columns' values."),
    regroup: size.describe('Each row is read as runs of this length, and transposed.'),
    within: size.describe('`columns` and `regroup` act on each run of this length, such as a head.'),
    transpose: z
      .strictObject({ size, inverse: z.boolean().optional() })
      .describe("The prompt's [tokens, runs, size] are laid out as [runs, tokens, size]."),
    scale: region.extend({ factor: z.number() }).describe('Multiplies a region; 0 empties it.'),
    round: rounding.describe('Holds the values in a narrower type.'),
  })
  .partial();

const through = z.string().describe("The values also pass through this stage's operation.");

export const NARROW_PARTS = ['positions', 'frequencies', 'angles', 'table', 'scores', 'probabilities', 'sum'] as const;

const insideEdit = z
  .strictObject({
    terms: z
      .strictObject({
        factor: z.number().nonnegative(),
        range: range.optional(),
        pastTiles: size.optional().describe('In place of `range`: the keys past the last whole tile of this size.'),
        tokens: range.optional(),
        ranked: z.boolean().optional().describe("In experts: `range` counts a token's choices, the best first."),
      })
      .describe("Counts some terms `factor` times: a norm's squares, attention's keys, or each expert's activations."),
    inPlace: z
      .strictObject({
        size,
        first: index.optional(),
        every: size.optional(),
        backwards: z.boolean().optional(),
        alongTokens: z.boolean().optional(),
      })
      .describe('The output overwrites the first input, `size` columns at a time, and the rest is computed from that.'),
    positions: z.array(move).describe("In RoPE: tokens that get other tokens' positions."),
    narrow: z
      .strictObject({
        parts: z.array(z.enum(NARROW_PARTS)).min(1),
        type: z.enum(NARROW_FLOATS),
        tile: size.optional().describe('A sum is rounded after this many terms. Default: 1.'),
        roundsTiles: z.boolean().optional().describe("Each tile's own sum is rounded too."),
      })
      .describe('Holds values inside RoPE, attention, a norm or a product in a narrower type.'),
  })
  .partial();

export const stageEdit = insideEdit
  .extend({
    skip: z.boolean().describe('Passes the first input on. A gate still multiplies, with no activation.'),
    reads: z
      .record(z.string(), valueEdit.extend({ from: valueName, through }).partial())
      .describe("By an input's name: what the stage finds there."),
    again: valueName.describe('All from that value to this stage runs again, on this output.'),
    writes: valueEdit
      .extend({
        plus: z.strictObject({ from: valueName, factor: z.number() }).describe('Adds another value.'),
        take: region.extend({ from: valueName }).describe('A region, or all, holds another value.'),
        through,
      })
      .partial()
      .describe('What later stages find in place of the output.'),
  })
  .partial();

export type IndexRange = z.infer<typeof range>;
export type Region = z.infer<typeof region>;
export type Move = z.infer<typeof move>;
export type HeldType = z.infer<typeof rounding>;
export type NarrowFloat = (typeof NARROW_FLOATS)[number];
export type ValueEdit = z.infer<typeof valueEdit>;
export type InsideEdit = z.infer<typeof insideEdit>;
export type StageEdit = z.infer<typeof stageEdit>;
/** By a stage's name within its layer. */
export type StageEdits = Record<string, StageEdit>;
