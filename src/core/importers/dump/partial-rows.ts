// Which tokens a tensor's rows belong to, where it has fewer rows than there are tokens.
import type { PlainArray } from '../../formats/plain-array.ts';
import type { Model } from '../../model/model.ts';
import { startingAt } from '../../model/starting-at.ts';
import type { Task } from '../../task.ts';
import type { Gap } from '../../trace/trace.ts';
import { count, listSome } from '../../wording.ts';
import { readAllRows, type RowsArray } from './layout.ts';
import { applyNameMap } from './name-map.ts';
import { guessFromNames } from './name-rules.ts';
import { GuidedRun } from './place/guided-run.ts';
import { compareRows, MARGIN, NOISY } from './place/likeness.ts';
import { canRun } from './place/read-tensors.ts';
import { pools } from './pooled.ts';
import type { ProposalOptions } from './propose.ts';
import type { Extent, DumpSequence, TokenSpan } from './sequences.ts';
import { slice } from './slices.ts';

/** Where a sequence lies among the saved tokens, and its arrays of fewer rows, each [rows, width]. */
export interface PartialRows {
  span: TokenSpan;
  extent: Extent;
  arrays: PlainArray[];
}

/** How far a row is from the nearest step of a token. The token after the last is padding. */
type ErrorAt = (row: Float32Array, token: number) => number;

/** The sequence with each such array cut to its own tokens, or withheld where those cannot be told. */
export async function settleRows(sequence: DumpSequence, options: ProposalOptions, task: Task): Promise<DumpSequence> {
  const { partial } = sequence;
  if (!partial || partial.arrays.length === 0) return sequence;
  const { span, extent } = partial;
  const names = partial.arrays.map(({ name }) => name);
  const stated = applyNameMap(options.nameMap ?? {}, names);
  const open = partial.arrays.filter(({ name }) => stated.get(name) !== null);
  const unstated = open.filter(({ name }) => stated.get(name)?.firstRow === undefined);
  const errorAt = await errorsOf(sequence, partial, unstated, options.model, task);

  const settled = new Map<string, RowsArray>();
  const [doubtful, overlong, notes]: [PlainArray[], string[], string[]] = [[], [], []];
  for (const array of open) {
    const [{ name }, [rows]] = [array, array.shape];
    const firstRow = stated.get(name)?.firstRow;
    const start = firstRow === undefined ? await startOf(array) : firstRow - span.first;
    if (start === null) doubtful.push(array);
    const [from, to] = start === null ? [0, 0] : overlap(start, rows, span);
    if (start === null || from >= to) continue;
    settled.set(name, { ...slice(array, 0, from - start, to - from), firstRow: from });
    if (span.first + start + rows > extent.tokens) overlong.push(name);
    if (firstRow === undefined) notes.push(`${name} was taken as ${count(to - from, 'row')}, from token ${from} on.`);
  }

  async function startOf(array: PlainArray): Promise<number | null> {
    if (array.shape[0] === 1 && options.model && pools(options.model)) return span.length - 1;
    const usual = usualStart(array, sequence, span, extent, options);
    const shown = errorAt && (await startByValues(array, span, extent, errorAt));
    // One row that is the token's before the last may be `generate`'s, or a runtime's that is off by one.
    const disagree = usual !== null && shown !== null && shown !== usual;
    return disagree ? null : (usual ?? shown);
  }

  const gaps = [...sequence.gaps];
  const endsEarly = span.first + span.length < extent.tokens;
  if (doubtful.length > 0) gaps.push(endsEarly ? paddingGap(doubtful) : unknownRowsGap(doubtful[0], extent.tokens));
  if (overlong.length > 0) {
    const what = `The later rows of ${listSome(overlong)} are of tokens that were not saved.`;
    gaps.push({ what, next: 'Save the generated token IDs too: the sequences that generate returns, as input_ids.' });
  }
  return {
    ...sequence,
    arrays: sequence.arrays.map((array) => settled.get(array.name) ?? array),
    withheld: names.filter((name) => !settled.has(name)),
    gaps,
    notes: [...sequence.notes, ...notes],
  };
}

/** The tokens that rows from `start` on are of, the end excluded. Rows of padding are not among them. */
function overlap(start: number, rows: number, { length }: TokenSpan): [from: number, to: number] {
  return [Math.max(0, start), Math.min(length, start + rows)];
}

/** The token of the first row, where that needs no proof. */
function usualStart(
  { shape: [rows] }: PlainArray,
  { metadata }: DumpSequence,
  { first, length }: TokenSpan,
  extent: Extent,
  { hasTwin }: ProposalOptions,
): number | null {
  if (first + length < extent.tokens) return null;
  const promptTokens = Number(metadata.promptTokens);
  if (rows === 1 || hasTwin || rows === length - promptTokens + 1) return length - rows;
  return rows === promptTokens ? 0 : null;
}

/**
 * The last rows with the padding or without; `generate`'s, whose last token was never fed, or of which only the prompt
 * was saved; and the first rows.
 */
function possibleStarts(rows: number, span: TokenSpan, extent: Extent): number[] {
  const end = extent.tokens - span.first;
  const starts = [end - rows, span.length - rows, end - rows - 1, span.length - 1, ...(rows > 1 ? [0] : [])];
  return [...new Set(starts)].filter((start) => start < span.length && start + rows > 0);
}

/** A placement is tested on its first and last token. */
function probesOf(start: number, rows: number, span: TokenSpan): number[] {
  const [from, to] = overlap(start, rows, span);
  return [from, to - 1];
}

/** The one placement that fits far better than every other, and than padding. */
async function startByValues(
  array: PlainArray,
  span: TokenSpan,
  extent: Extent,
  errorAt: ErrorAt,
): Promise<number | null> {
  const [rowCount, width] = array.shape;
  const values = await readAllRows(array, { rowCount, width, groups: 1 });
  const rowAt = (row: number): Float32Array => values.subarray(row * width, (row + 1) * width);
  const fits = possibleStarts(rowCount, span, extent).map((start) => {
    const errors = probesOf(start, rowCount, span).map((token) => errorAt(rowAt(token - start), token));
    return { start, error: Math.max(...errors) };
  });
  const [best, rival] = fits.sort((a, b) => a.error - b.error || 0);
  const lastRow = rowAt(probesOf(best.start, rowCount, span)[1] - best.start);
  const otherwise = Math.min(rival?.error ?? Infinity, errorAt(lastRow, span.length));
  return best.error < NOISY && MARGIN * best.error < otherwise ? best.start : null;
}

async function errorsOf(
  { tokens, inputs, firstPositions }: DumpSequence,
  { span, extent }: PartialRows,
  arrays: PlainArray[],
  model: Model | undefined,
  task: Task,
): Promise<ErrorAt | null> {
  if (!model || !tokens || arrays.length === 0) return null;
  const end = span.first + span.length;
  const padding = inputs.tokens?.rows[span.row].slice(end).slice(-1) ?? [];
  const fed = [...tokens, ...padding];
  if (!canRun(model, fed)) return null;
  const probes = arrays.flatMap(({ shape: [rows] }) =>
    possibleStarts(rows, span, extent).flatMap((start) => probesOf(start, rows, span)),
  );
  const compared = [...new Set([...probes, fed.length - 1])].sort((a, b) => a - b);
  const outputs = await new GuidedRun(startingAt(model, firstPositions[0]), fed, compared, task).run(new Map());
  return (row, token) => {
    const from = compared.indexOf(token) * row.length;
    const alike = from < 0 ? [] : [...outputs.values()].filter(({ length }) => length === compared.length * row.length);
    return Math.min(...alike.map((output) => compareRows(row, output.subarray(from, from + row.length)).error));
  };
}

function paddingGap(arrays: PlainArray[]): Gap {
  return {
    what: `The rows of ${listSome(arrays.map(({ name }) => name))} may be those of the padding after the last token.`,
    next: 'Save a row for every token, or pad on the left.',
  };
}

export function unknownRowsGap({ name, shape }: PlainArray, tokenCount: number): Gap {
  const rows = shape.at(-2) ?? 1;
  const step = guessFromNames([name]).get(name) ?? 'BOUNDARY';
  const example = JSON.stringify({ [name]: { step, firstRow: tokenCount - rows } });
  return {
    what: `${name} has ${count(rows, 'row')} for ${tokenCount} tokens, and Faultline cannot tell which tokens it is of.`,
    next: `Give the token of its first row as firstRow in a name map: ${example} for the last rows, or one less for the logits of generate.`,
  };
}
