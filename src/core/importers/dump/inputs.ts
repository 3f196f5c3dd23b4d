// What a model was given, as a dump holds it beside the activations: token IDs, an attention mask and positions.
import { decodeValues } from '../../formats/dtypes.ts';
import { isFloatArray, isIntegerArray, type PlainArray } from '../../formats/plain-array.ts';
import { valueCount } from '../../formats/shape.ts';
import { guessTokenCount } from './layout.ts';
import type { Placement } from './name-map.ts';
import { guessFromNames, wordsOf } from './name-rules.ts';

/** A value for each token, [sequences][tokens]. */
interface Table<Value> {
  array: PlainArray;
  rows: Value[][];
}

export interface Inputs {
  tokens: Table<number> | null;
  /** Whether each token is real, rather than padding. */
  mask: Table<boolean> | null;
  positions: Table<number> | null;
  /** Every array that is no activation, these three included, with what it is. */
  descriptions: Map<string, string>;
}

/** Lists of token IDs that the model gave, rather than was fed. */
const OUTPUT_NAME = /label|target|pred|argmax|next|top/i;
const MASK_NAME = /(^|_)mask(_|$)|(attn|attention|pad|padding)mask/;
const OTHER_MASK_NAME = /special|loss|label|type|segment|sliding/;
const POSITIONS_NAME = /(^|_)(pos|positions?)(_?ids?)?$/;
const ROTARY_NAME = /(^|_)(cos|sin|freqs?|rotary_emb)(_|$)/;
const QUERY_OR_KEY = /(^|_)([qk]|query|key)(_|$)/;
/** Integers this many to a token are no list of best tokens, but activations in a type that cannot be read. */
const ACTIVATION_WIDTH = 64;
/** An additive mask hides a key with a large negative number. */
const HIDDEN = -1000;

export async function findInputs(
  arrays: readonly PlainArray[],
  stated: ReadonlyMap<string, Placement | null>,
): Promise<Inputs> {
  const open = arrays.filter(({ name }) => !stated.has(name));
  const descriptions = new Map(open.flatMap((array) => describe(array).map((text) => [array.name, text] as const)));
  const lists: Table<number>[] = [];
  for (const array of open.filter(({ name }) => descriptions.has(name))) {
    if (isList(array)) lists.push(await readTable(array));
  }

  const statedTokens = arrays.find(({ name }) => stated.get(name)?.step === 'tokens');
  const tokens = statedTokens && isList(statedTokens) ? await readTable(statedTokens) : findTokens(lists, arrays);
  const others = lists.filter((list) => list !== tokens && (!tokens || list.rows[0].length === tokens.rows[0].length));
  const mask = await findMask(others, open, tokens);
  const positions = others.find(({ array }) => POSITIONS_NAME.test(wordsOf(array.name))) ?? null;
  const tokenCount = tokens?.rows[0].length ?? guessTokenCount(arrays);
  for (const { name, shape } of open.filter(isIntegerArray)) {
    const isWide =
      shape.at(-1) !== tokenCount && shape.includes(tokenCount) && valueCount(shape) >= ACTIVATION_WIDTH * tokenCount;
    if (isWide && !OUTPUT_NAME.test(name)) descriptions.delete(name);
  }
  if (tokens) descriptions.set(tokens.array.name, 'It holds token IDs.');
  if (mask) descriptions.set(mask.array.name, 'It is the attention mask, and tells tokens from padding.');
  if (positions) descriptions.set(positions.array.name, "It holds the tokens' positions.");
  return { tokens, mask, positions, descriptions };
}

/** Nothing for an activation. */
function describe(array: PlainArray): string[] {
  const words = wordsOf(array.name);
  if (valueCount(array.shape) <= 1) return ['It is a single value, and no activation.'];
  if (MASK_NAME.test(words)) return ['It is a mask, and no activation.'];
  if (ROTARY_NAME.test(words) && !QUERY_OR_KEY.test(words)) {
    return ["It is a table of RoPE's angles, and no activation."];
  }
  if (guessFromNames([array.name]).get(array.name) === 'tokens') return ['It holds token IDs.'];
  const isPerToken = array.shape.filter((size) => size > 1).length === 1;
  const isWhole = isIntegerArray(array) || array.dtype === 'BOOL' || (/^[IU]8$/.test(array.dtype) && isPerToken);
  return isWhole || (POSITIONS_NAME.test(words) && isPerToken) ? ['It holds IDs or counts, and no activation.'] : [];
}

/** [tokens] or [sequences, tokens], with any axes of size one. */
function isList({ dtype, shape }: PlainArray): boolean {
  return dtype !== 'OTHER' && shape.length > 0 && valueCount(shape) > 0 && shape.filter((size) => size > 1).length <= 2;
}

async function readTable(array: PlainArray): Promise<Table<number>> {
  const values = await readValues(array);
  const length = array.shape.findLast((size) => size > 1) ?? 1;
  const rows = Array.from({ length: values.length / length }, (_, row) =>
    Array.from(values.subarray(row * length, (row + 1) * length)),
  );
  return { array, rows };
}

async function readValues(array: PlainArray): Promise<Float32Array> {
  return decodeValues(array.dtype, await array.readBytes(), valueCount(array.shape));
}

/** By name, as what `generate` returns, or as the only list of integers that is neither a mask nor a count of positions. */
function findTokens(lists: Table<number>[], arrays: readonly PlainArray[]): Table<number> | null {
  const byName = guessFromNames(lists.map(({ array }) => array.name));
  const named = lists.find(({ array }) => byName.get(array.name) === 'tokens');
  const generated = lists.find(({ array }) => array.name === 'sequences');
  if (named || generated) return named ?? generated ?? null;
  const tokenCount = guessTokenCount(arrays);
  const candidates = lists.filter(({ array, rows }) => {
    const isCounting = rows[0].every((value, index) => value === rows[0][0] + index);
    const isNamedOtherwise = OUTPUT_NAME.test(array.name) || POSITIONS_NAME.test(wordsOf(array.name));
    return (
      isIntegerArray(array) && rows[0].length === tokenCount && !isBinary(rows) && !isCounting && !isNamedOtherwise
    );
  });
  return candidates.length === 1 ? candidates[0] : null;
}

function isBinary(rows: number[][]): boolean {
  return rows.every((row) => row.every((value) => value === 0 || value === 1));
}

async function findMask(
  lists: Table<number>[],
  arrays: readonly PlainArray[],
  tokens: Table<number> | null,
): Promise<Table<boolean> | null> {
  const mayBeIt = ({ name }: PlainArray): boolean => !OTHER_MASK_NAME.test(wordsOf(name));
  const isNamed = ({ name }: PlainArray): boolean => MASK_NAME.test(wordsOf(name));
  const isSquare = ({ shape }: PlainArray): boolean => shape.length > 1 && shape.at(-1) === shape.at(-2);
  const perToken = lists.filter(
    ({ array, rows }) => mayBeIt(array) && (tokens ? rows.length === tokens.rows.length : !isSquare(array)),
  );
  const unnamed = perToken.filter(({ rows }) => tokens && isBinary(rows) && rows.every((row) => row.includes(1)));
  const list = perToken.find(({ array }) => isNamed(array)) ?? (unnamed.length === 1 ? unnamed[0] : undefined);
  if (list) return { array: list.array, rows: visibleIn(list.rows, list.array) };

  // A mask of [queries, keys] hides a token from itself only where that token is padding.
  const square = arrays.find((array) => mayBeIt(array) && isNamed(array) && isSquare(array));
  const length = tokens?.rows[0].length ?? 0;
  if (!square || !tokens || !isFloatArray(square) || valueCount(square.shape) !== tokens.rows.length * length ** 2) {
    return null;
  }
  const values = await readValues(square);
  const diagonals = tokens.rows.map((row, sequence) =>
    row.map((_, token) => values[(sequence * length + token) * length + token]),
  );
  return { array: square, rows: visibleIn(diagonals, square) };
}

/** A mask has 1 for a real token and 0 for padding, unless it is additive or, as in torch.nn, marks the padding. */
function visibleIn(rows: number[][], { name }: PlainArray): boolean[][] {
  const marksVisible = rows.some((row) => row.includes(1)) && !/key_padding|is_pad/.test(wordsOf(name));
  const isVisible = (value: number): boolean => (marksVisible ? value === 1 : value > HIDDEN && value !== 1);
  return rows.map((row) => row.map(isVisible));
}
