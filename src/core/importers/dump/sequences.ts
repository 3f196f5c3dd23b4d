// A dump may hold a batch, padding and stacked layers. Here it becomes sequences with one tensor a step.
import { FaultlineError } from '../../errors.ts';
import { LIMITS, requireWithinLimit } from '../../formats/limits.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import { isCount } from '../../formats/shape.ts';
import { requireTokensFit, requireTraceFits } from '../../trace/trace-file.ts';
import type { Gap } from '../../trace/trace.ts';
import { count } from '../../wording.ts';
import { dopplerNameMap } from '../doppler/npy-names.ts';
import { findInputs, type Inputs } from './inputs.ts';
import { asPartial, type RowsArray } from './layout.ts';
import { applyNameMap, type NameMap, type Placement } from './name-map.ts';
import type { Dump } from './open-dump.ts';
import type { PartialRows } from './partial-rows.ts';
import { withRawFloats } from './raw-floats.ts';
import { slice, unstack } from './slices.ts';

/** One sequence of a dump. Its arrays hold no padding, and those of every sequence have the same names. */
export interface DumpSequence extends Dump {
  arrays: RowsArray[];
  tokens: number[] | null;
  inputs: Inputs;
  /** The positions that its first token may have had. Behind left padding, runtimes differ. */
  firstPositions: number[];
  /** Absent where the dump has neither token IDs nor a mask. */
  partial?: PartialRows;
  /** Where there is no mask and one token repeats at an end: the sequence without those, should they be padding. */
  unpadded?: { token: number; sequence: DumpSequence };
  /** Arrays whose values cannot be used for this sequence. `gaps` says why. */
  withheld?: string[];
  gaps: Gap[];
  notes: string[];
}

/** Where a sequence lies in the arrays: its row of the batch, and its tokens there. */
export interface TokenSpan {
  row: number;
  first: number;
  length: number;
}

export interface Extent {
  rows: number;
  /** Padding included. */
  tokens: number;
}

const WIDEST_HEAD = 256;

/** What the user's map, or Doppler's names, say of the arrays. */
export function statedPlacements(arrays: readonly PlainArray[], nameMap: NameMap = {}): Map<string, Placement | null> {
  const names = arrays.map(({ name }) => name);
  return new Map([dopplerNameMap(names) ?? {}, nameMap].flatMap((map) => [...applyNameMap(map, names)]));
}

export async function sequencesOf(dump: Dump, nameMap?: NameMap): Promise<DumpSequence[]> {
  requireTraceFits(dump.arrays, dump.name);
  const typed = await withRawFloats(dump.arrays);
  const inputs = await findInputs(typed, statedPlacements(typed, nameMap));
  const table = (inputs.tokens ?? inputs.mask)?.rows;
  const extent = table ? { rows: table.length, tokens: table[0].length } : null;
  requireWithinLimit(
    'traceTokens',
    (extent?.rows ?? 0) * (extent?.tokens ?? 0),
    `The number of tokens in ${dump.name}`,
  );

  const isActivation = ({ name }: PlainArray): boolean => !inputs.descriptions.has(name);
  const arrays: PlainArray[] = [];
  for (const array of typed) {
    const parts = isActivation(array) && isStack(array, extent) ? unstack(array) : [array];
    requireWithinLimit('tensorCount', arrays.push(...parts), `The number of tensors in ${dump.name}`);
  }
  const whole = { ...dump, arrays, inputs, tokens: null, firstPositions: [0], gaps: [], notes: [] };
  if (!extent) return [whole];

  const spans = Array.from({ length: extent.rows }, (_, row) => spansOf(row, extent, inputs, dump.name)).flat();
  const fewerRows = (array: PlainArray, { row }: TokenSpan): PlainArray[] => {
    const ofRow = isActivation(array) && partialOf(array, row, extent);
    return ofRow ? [ofRow] : [];
  };
  const sequenceAt = (span: TokenSpan): DumpSequence => ({
    ...whole,
    // A batch's one prompt cannot be that of every row.
    metadata: spans.length > 1 ? withoutPrompt(dump.metadata) : dump.metadata,
    arrays: arrays.map((array) => (isActivation(array) ? partOf(array, span, extent, spans) : array)),
    tokens: tokensOf(span, inputs, dump.name),
    firstPositions: firstPositionsOf(span, inputs),
    partial: { span, extent, arrays: arrays.flatMap((array) => fewerRows(array, span)) },
    notes: notesOn(span, inputs),
  });
  return spans.map((span) => {
    const padding = inputs.mask ? null : unmarkedPadding(span, inputs, dump.name);
    if (!padding) return sequenceAt(span);
    const { token, rest, gap } = padding;
    return { ...sequenceAt(span), unpadded: { token, sequence: { ...sequenceAt(rest), gaps: [gap] } } };
  });
}

/** The run of one token at either end of a row. In a batch, one other row shows which token pads. */
function unmarkedPadding(
  span: TokenSpan,
  { tokens }: Inputs,
  file: string,
): { token: number; rest: TokenSpan; gap: Gap } | null {
  const rows = tokens?.rows ?? [];
  // Two at the start of a lone sequence are a doubled BOS.
  const least = rows.length > 1 ? 2 : 3;

  const left = rows.find((ids) => runAt(ids, ids[0]) >= least)?.[0];
  const token = left ?? rows.map((ids) => ids.toReversed()).find((ids) => runAt(ids, ids[0]) >= 2)?.[0];
  const ids = rows[span.row]?.slice(span.first, span.first + span.length);
  const padding = token === undefined ? 0 : runAt(left === undefined ? ids.toReversed() : ids, token);
  if (token === undefined || padding === 0) return null;
  const gap = {
    what: `${file} has no attention mask, and its values suggest padding of ${count(padding, 'token')}, which was left out.`,
    next: 'Save the attention_mask beside the token IDs.',
  };
  const first = left === undefined ? span.first : span.first + padding;
  return { token, rest: { row: span.row, first, length: span.length - padding }, gap };
}

/** How many times `token` begins the IDs. Zero where there is no other. */
function runAt(ids: number[], token: number): number {
  const firstOther = ids.findIndex((id) => id !== token);
  return Math.max(0, firstOther);
}

/** As `torch.stack(hidden_states)` leaves the layers. */
function isStack({ name, shape }: PlainArray, extent: Extent | null): boolean {
  const [layers, ...rest] = shape;
  const rows = extent?.rows ?? 1;
  const isNamedAsStack = /hidden_?states|layers|resid/i.test(name) && !/\d/.test(name);
  if (layers < 2 || layers > LIMITS.layerCount) return false;
  // [layers, rows, tokens, width] may be [rows, heads, tokens, size], and [layers, tokens, width] looks like heads.
  if (rest.length === 3) return rest[0] === rows && (layers !== rows || isNamedAsStack);
  const isTooWideForHeads = rest[0] === extent?.tokens && rest[1] > WIDEST_HEAD;
  return rest.length === 2 && rows === 1 && (isNamedAsStack || isTooWideForHeads);
}

/** A row's real tokens. Where its positions start again from 0, it packs several sequences. */
function spansOf(row: number, extent: Extent, inputs: Inputs, file: string): TokenSpan[] {
  const mask = inputs.mask?.rows[row];
  const first = mask?.indexOf(true) ?? 0;
  const end = mask ? mask.lastIndexOf(true) + 1 : extent.tokens;
  if (first < 0) return [];
  if (mask?.slice(first, end).includes(false)) {
    const problem = `${inputs.mask?.array.name} in ${file} hides tokens in the middle of row ${row}`;
    throw new FaultlineError('invalid-trace', `${problem}. Run that row again with padding at its ends only.`);
  }
  const positions = positionsOf(row, inputs) ?? [];
  const restarts = [...positions.keys()].filter(
    (token) => token > first && token < end - 1 && positions[token] === 0 && positions[token + 1] === 1,
  );
  const starts = [first, ...restarts];
  return starts.map((start, index) => ({ row, first: start, length: (starts[index + 1] ?? end) - start }));
}

/** One row of positions may serve the whole batch. */
function positionsOf(row: number, { positions }: Inputs): number[] | undefined {
  return positions?.rows[positions.rows.length === 1 ? 0 : row];
}

/** Transformers counts padding in `forward`, unless it is given positions, and does not in `generate`. */
function firstPositionsOf({ row, first }: TokenSpan, inputs: Inputs): number[] {
  const given = positionsOf(row, inputs)?.[first];
  return isCount(given) ? [given] : [...new Set([0, first])];
}

function tokensOf({ row, first, length }: TokenSpan, { tokens }: Inputs, file: string): number[] | null {
  if (!tokens) return null;
  const ids = tokens.rows[row].slice(first, first + length);
  if (ids.every(isCount)) return requireTokensFit(ids, `The highest value of ${tokens.array.name} in ${file}`);
  const message = `${tokens.array.name} in ${file} must hold token IDs: whole numbers, none negative.`;
  throw new FaultlineError('invalid-trace', message);
}

function notesOn({ row }: TokenSpan, { mask }: Inputs): string[] {
  const padding = mask?.rows[row].filter((isReal) => !isReal).length;
  return mask && padding ? [`By ${mask.array.name}, padding of ${count(padding, 'token')} is left out.`] : [];
}

function withoutPrompt(metadata: Dump['metadata']): Dump['metadata'] {
  return Object.fromEntries(Object.entries(metadata).filter(([key]) => key !== 'prompt' && key !== 'messages'));
}

/** One row's share of an array that has fewer rows than tokens. The batch is its first axis or, after steps, its second. */
function partialOf(array: PlainArray, row: number, { rows, tokens }: Extent): PlainArray | null {
  const rowAxis = rows > 1 ? array.shape.slice(0, -1).indexOf(rows) : null;
  if (rowAxis === null) return asPartial(array, tokens);
  return rowAxis === 0 || rowAxis === 1 ? asPartial(slice(array, rowAxis, row, 1), tokens) : null;
}

/** An array that fits no layout of the batch is kept whole, and will be set aside. */
function partOf(array: PlainArray, span: TokenSpan, { rows, tokens }: Extent, spans: TokenSpan[]): PlainArray {
  const { shape } = array;
  const lengthOf = (some: TokenSpan[]): number => some.reduce((sum, { length }) => sum + length, 0);
  const rowAxis = [0, 1].find((axis) => shape[axis] === rows && (axis === 0 || shape[0] === tokens));
  if (rows > 1 && rowAxis === undefined) {
    // Servers lay a batch's tokens end to end, with or without the padding.
    const axis = shape[0] === 1 ? 1 : 0;
    if (shape[axis] === rows * tokens) return slice(array, axis, span.row * tokens + span.first, span.length);
    const before = lengthOf(spans.slice(0, spans.indexOf(span)));
    return shape[axis] === lengthOf(spans) ? slice(array, axis, before, span.length) : array;
  }
  const ofRow = rows > 1 && rowAxis !== undefined ? slice(array, rowAxis, span.row, 1) : array;
  // As in layoutOf, four axes are [batch, heads, tokens, size] wherever that fits.
  const axes = shape.length === 4 ? [2, 1] : [0, 1, 2].filter((axis) => axis < shape.length - 1);
  const tokenAxis = axes.find((axis) => ofRow.shape[axis] === tokens);
  const part = tokenAxis === undefined ? ofRow : slice(ofRow, tokenAxis, span.first, span.length);
  return rowAxis === 1 && rows > 1 ? { ...part, shape: [1, ...part.shape.toSpliced(1, 1)] } : part;
}
