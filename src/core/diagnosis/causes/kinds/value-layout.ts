import { integers } from '../../../compute/arrays.ts';
import type { Move, ValueEdit } from '../../../model/patch/stage-schema.ts';
import { list } from '../../../wording.ts';
import { defineKind, nameIn, withTwins, type KindForm, type GaugedSite } from './forms.ts';
import { matchLines } from './match-lines.ts';
import { placesOf, wrongRange, type ValuePlace } from './places.ts';
import { moveLabel } from './words.ts';

/** An edit, and what it does. */
type WrongLayout = [ValueEdit, string];

const MOST_NAMED_MOVES = 4;
/** A head is looked for elsewhere if this much of its own values is missing, and found if this much of another's is there. */
const HEAD_SHARES = { missing: 0.3, present: 0.6 };

export const valueLayout = defineKind(
  {
    id: 'value-layout',
    inRuntime:
      "An index or a stride: a chunk's offset, a reshape in place of a transpose, or a view read as contiguous.",
    fix: 'Read each value from where it was written: rows are tokens, and within a row each head is whole.',
  },
  async (site) => {
    const forms: KindForm[] = [];
    for (const place of placesOf(site)) {
      const layouts = [...usualLayouts(place), ...(await measuredLayouts(site, place))];
      const ofRows = rowMoves(site).map((move) => movedRows([move]));
      for (const [edit, what] of [...layouts, ...ofRows]) {
        const says = (label: string): string => `In ${label}, ${what}.`;
        forms.push({
          edits: place.edit(edit),
          subjects: [place.label],
          says,
          ...(edit.tokens && { phases: ['both'] }),
        });
      }
    }
    return [...forms, ...otherPositions(site)];
  },
);

function usualLayouts({ value: { width, headDim } }: ValuePlace): WrongLayout[] {
  const layouts: WrongLayout[] = [
    [{ transpose: { size: 1 } }, 'the layout is transposed: [columns, tokens] is read as [tokens, columns]'],
    [
      { transpose: { size: 1, inverse: true } },
      'the layout is transposed: [tokens, columns] is read as [columns, tokens]',
    ],
    ...(width % 2 === 0 ? halves(width, 'row') : []),
  ];
  if (!headDim || headDim === width) return layouts;
  const heads = width / headDim;
  const reversed = integers(0, heads - 1).map((head) => headMove(head, heads - 1 - head, headDim));
  return [
    [
      { transpose: { size: headDim } },
      'the heads are not transposed back: [heads, tokens, size] is read as [tokens, heads, size]',
    ],
    [
      { transpose: { size: headDim, inverse: true } },
      'the heads are not transposed: [tokens, heads, size] is read as [heads, tokens, size]',
    ],
    [{ regroup: headDim }, 'each row is laid out as [size, heads], and read as [heads, size]'],
    [{ regroup: heads }, 'each row is laid out as [heads, size], and read as [size, heads]'],
    [{ columns: [{ first: headDim, from: 0, every: headDim }] }, 'every head holds the values of head 0'],
    [{ columns: reversed }, 'the heads are in reverse order'],
    ...(headDim % 2 === 0 ? halves(headDim, 'head') : []),
    ...layouts,
  ];
}

function halves(within: number, noun: string): WrongLayout[] {
  const half = within / 2;
  const exchanged = [
    { first: 0, end: half, from: half },
    { first: half, from: 0 },
  ];
  return [
    [{ within, columns: exchanged }, `the two halves of each ${noun} are in the wrong order`],
    [{ within, regroup: half }, `the two halves of each ${noun} are interleaved`],
    [{ within, regroup: 2 }, `each ${noun} has its even columns first, and then the odd ones`],
  ];
}

function headMove(head: number, source: number, size: number): Move {
  return { first: head * size, end: (head + 1) * size, from: source * size };
}

function movesLabel(noun: string, what: string, moves: Move[]): string {
  const named = moves.slice(0, MOST_NAMED_MOVES).map((move) => moveLabel(noun, what, move));
  return list(moves.length > named.length ? [...named, `${moves.length - named.length} more runs are moved`] : named);
}

function movedRows(tokens: Move[]): WrongLayout {
  return [{ tokens }, movesLabel('token', 'rows', tokens)];
}

function movedColumns(columns: Move[], headDim: number | null): WrongLayout {
  const size = headDim ?? Infinity;
  const isOfHeads = columns.every(({ first, end = 0, from }) => [first, end, from].every((edge) => edge % size === 0));
  const ofHeads = columns.map(({ first, end = 0, from }) => ({
    first: first / size,
    end: end / size,
    from: from / size,
  }));
  return [{ columns }, isOfHeads ? movesLabel('head', 'values', ofHeads) : movesLabel('column', 'values', columns)];
}

/** What a wrong offset does to rows, from the first token that is wrong. */
function rowMoves(site: GaugedSite): Move[] {
  const { promptTokens, tokens } = site.sequence;
  const first = site.firstWrongToken ?? 0;
  const range = wrongRange(site);
  const ends = new Set([
    undefined,
    promptTokens < tokens.length ? promptTokens : undefined,
    range?.every ? undefined : range?.end,
  ]);
  return [...ends].flatMap((end) => {
    const start = { first: Math.max(first, 1), ...(end && { end }) };
    const moves: Move[] = [
      { ...start, from: start.first - 1 },
      { ...start, first, from: first + 1 },
      { ...start, from: start.first - 1, step: 0 },
      ...(first > 1 ? [{ ...start, from: 0 }] : []),
      ...(first > 1 && 2 * first < (end ?? tokens.length) ? [{ ...start, from: 0, every: first }] : []),
      ...(first > 1 && end && 2 * first > end ? [{ ...start, from: 2 * first - end }] : []),
    ];
    return moves.filter((move) => move.first < (end ?? Infinity));
  });
}

async function measuredLayouts(site: GaugedSite, place: ValuePlace): Promise<WrongLayout[]> {
  const { recording, verdict } = site.gauge.trial;
  const { headDim } = place.value;
  if (!place.isRecorded || recording.kind !== 'dense') {
    const moves = headDim ? await exchangedHeads(site, place, headDim) : [];
    return moves.length > 0 ? [movedColumns(moves, headDim)] : [];
  }
  const [tokens, columns] = (['tokens', 'columns'] as const).map((axis) => matchLines(recording, verdict, axis));
  return [...(tokens ? [movedRows(tokens)] : []), ...(columns ? [movedColumns(columns, headDim)] : [])];
}

/** For each head whose own values are missing from the result: the other head whose values are there instead. */
async function exchangedHeads({ gauge }: GaugedSite, { value, edit }: ValuePlace, size: number): Promise<Move[]> {
  const heads = integers(0, value.width / size - 1);
  const moves: Move[] = [];
  for (const head of heads) {
    const { first, end } = headMove(head, head, size);
    const emptied = await gauge.effectOf({ stages: edit({ scale: { factor: 0, columns: { first, end } } }) });
    if (emptied.multiple < HEAD_SHARES.missing) continue;
    let best = { source: head, cosine: emptied.cosine };
    for (const source of heads.filter((other) => other !== head)) {
      const { cosine, multiple } = await gauge.effectOf({ stages: edit({ columns: [headMove(head, source, size)] }) });
      if (multiple > HEAD_SHARES.present && cosine > best.cosine) best = { source, cosine };
    }
    if (best.source !== head) moves.push(headMove(head, best.source, size));
  }
  return moves;
}

function otherPositions(site: GaugedSite): KindForm[] {
  return withTwins(site, (stage) =>
    (stage.operation === 'rope' ? rowMoves(site) : []).map((move) => ({
      edits: { [nameIn(site, stage)]: { positions: [move] } },
      subjects: [nameIn(site, stage)],
      says: (label) => `In RoPE (${label}), ${moveLabel('token', 'positions', move)}.`,
    })),
  );
}
