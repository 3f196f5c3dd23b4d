// Where wrong values begin and end, and what that lines up with.
import { numbered } from '../../wording.ts';

/** Smaller powers of two divide too many numbers by chance. */
const LEAST_TILE = 8;
/** A column is right where its squared error is under this share of a typical wrong one's. */
const QUIET_SHARE = 1 / 300;
/** A run counts where this much of it is wrong, and at least this many columns lie outside it. */
const RUN = { wrongShare: 0.8, spared: 4 };

/** The largest power of two that divides every edge. Null where it is too small to mean anything. */
function tileOf(edges: number[]): number | null {
  const tile = Math.min(...edges.map((edge) => edge & -edge));
  return edges.length > 0 && tile >= LEAST_TILE ? tile : null;
}

/** `wrong` is some of `rows`, and both ascend. The first decode step is an edge of its own kind. */
export function describeTokenEdges(rows: number[], wrong: number[], promptTokens: number): string[] {
  const isWrong = new Set(wrong);
  const edges = rows.filter(
    (token, index) =>
      rows[index - 1] === token - 1 && token !== promptTokens && isWrong.has(token) !== isWrong.has(token - 1),
  );
  const tile = tileOf(edges);
  if (!tile) return [];
  if (edges.length > 1) return [`The wrong tokens begin and end at multiples of ${tile}, as chunks of that size do.`];
  const [edge] = edges;
  const what = edge === tile ? 'a power of two' : `a multiple of ${tile}`;
  return [
    `They ${isWrong.has(edge) ? 'begin at' : 'end before'} token ${edge}, ${what}: a chunk or a tile may end there.`,
  ];
}

/** One sentence, where the error is confined to one run of columns. `squares` has each column's squared error. */
export function describeWrongRun(squares: Float64Array, headDim: number | null): string | null {
  const total = squares.reduce((sum, value) => sum + value, 0);
  const typical = squares.reduce((sum, value) => sum + (value * value) / total, 0);
  const isWrong = Array.from(squares, (value) => value > QUIET_SHARE * typical);
  const [first, end] = [isWrong.indexOf(true), isWrong.lastIndexOf(true) + 1];
  const length = end - first;
  const isRun = length > 1 && isWrong.filter(Boolean).length >= RUN.wrongShare * length;
  if (first < 0 || !isRun || squares.length - length < RUN.spared) return null;

  const where = `The error lies in dimensions ${first} to ${end - 1} of ${squares.length}`;
  if (headDim && first % headDim === 0 && end % headDim === 0) {
    const heads = Array.from({ length: length / headDim }, (_, index) => first / headDim + index);
    return `${where}: the whole of ${numbered('head', heads)}.`;
  }
  const tile = tileOf([first, end].filter((edge) => edge > 0 && edge < squares.length));
  return tile ? `${where}, which lines up with tiles of ${tile}.` : `${where}.`;
}
