import { integers } from '../../../compute/arrays.ts';
import type { IndexRange, InsideEdit, StageEdits } from '../../../model/patch/stage-schema.ts';
import { isInRange } from '../../../reference/faults/values.ts';
import type { Stage } from '../../../reference/stages.ts';
import { fitRange, type Axis } from './fit-range.ts';
import { defineKind, nameIn, stageNamed, type KindForm, type GaugedSite } from './forms.ts';
import { loneSquare } from './lone-square.ts';
import { readPlace, wrongRange } from './places.ts';
import { operationLabel, rangeLabel } from './words.ts';

/** The terms of one sum. */
interface Terms extends Omit<Axis, 'edit'> {
  noun: string;
  /** What the sum is, given what it is in. */
  sum(subjects: string): string;
  edit(range: IndexRange, factor: number, tokens?: IndexRange): StageEdits;
}

const TILES = [2, 4, 8, 16, 32, 64, 128, 256];

export const sumTerms = defineKind(
  {
    id: 'sum-terms',
    inRuntime:
      "The loop's bounds: a last tile that is not whole, a reduction over fewer lanes than there are, or shards " +
      'that overlap or are never gathered.',
    fix: 'Count every term once, also where the length is no multiple of the tile.',
  },
  async (site) => {
    const forms: KindForm[] = [];
    for (const stage of site.suspects.toReversed()) {
      if (stage.operation === 'attention') forms.push(...unfinishedTiles(site, stage));
      for (const terms of await termsOf(site, stage)) forms.push(...(await fittedForms(site, stage, terms)));
    }
    return forms;
  },
);

async function termsOf(site: GaugedSite, stage: Stage): Promise<Terms[]> {
  const inside =
    (more: Partial<InsideEdit['terms']> = {}): Terms['edit'] =>
    (range, factor, tokens) => ({ [nameIn(site, stage)]: { terms: { factor, range, tokens, ...more } } });
  const ofInput = (index: number): Pick<Terms, 'length' | 'headDim' | 'edit'> => {
    const { value, edit } = readPlace(site, stage, [stageNamed(site, stage.inputs[index])]);
    return {
      length: value.width,
      headDim: value.headDim,
      edit: (columns, factor, tokens) => edit({ scale: { factor, columns, tokens } }),
    };
  };
  switch (stage.operation) {
    case 'linear':
      return [{ ...ofInput(0), noun: 'input', sum: (label) => `The sum in ${label}` }];
    case 'norm': {
      const length = stage.weights[0]?.columns ?? stage.headDim ?? stage.width;
      const lone = await loneSquare(site, stage);
      const likely = loopEnds(length);
      if (lone !== null) likely.push([lone, lone + 1]);
      const columns = { length, likely, edit: inside() };
      return [{ ...columns, noun: 'column', sum: (label) => `The sum of squares in ${label}` }];
    }
    case 'attention': {
      const { length } = site.sequence.tokens;
      const keys = { length, likely: likelyKeys(site), edit: inside() };
      return [{ ...keys, noun: 'key', sum: () => "Attention's softmax" }];
    }
    case 'experts': {
      const router = stageNamed(site, stage.inputs[1]);
      const choices = router.operation === 'router' ? router.settings.topK : 1;
      return [
        { ...ofInput(1), noun: 'expert', sum: () => 'The mix of the experts' },
        { length: choices, edit: inside({ ranked: true }), noun: 'choice', sum: () => "Each token's mix, best first," },
        { length: stage.settings.size, edit: inside(), noun: 'input', sum: () => "Each expert's down projection" },
      ];
    }
    default:
      return [];
  }
}

/**
 * What wrong bounds leave out: the first term, the last, or a last tile that is not whole. Every square moves a norm's
 * output the same way, so a scan by blocks is drawn to the widest run and never reaches these.
 */
function loopEnds(length: number): [first: number, end: number][] {
  const tails = new Set([1, ...TILES.map((tile) => length % tile)].filter((tail) => tail > 0 && tail < length));
  return [[0, 1], ...[...tails].map((tail): [number, number] => [length - tail, length])];
}

/** A query goes wrong once it has a key that is miscounted, or once it is in a chunk that does not see those before. */
function likelyKeys({ firstWrongToken, sequence: { tokens, promptTokens } }: GaugedSite): Axis['likely'] {
  const first = firstWrongToken ?? 0;
  const ends = [promptTokens, tokens.length, ...integers(0, 6).map((power) => first + 2 ** power)];
  const runs: Axis['likely'] = [[0, first], ...ends.map((end): [number, number] => [first, end])];
  return runs.filter(([from, end]) => from < end && end <= tokens.length);
}

async function fittedForms(site: GaugedSite, stage: Stage, terms: Terms): Promise<KindForm[]> {
  const tokens = wrongRange(site);
  return (await fitRange(site.gauge, { ...terms, mayDouble: true })).flatMap(({ range, factor }) => {
    const amount = integers(0, terms.length - 1).filter((term) => isInRange(term, range)).length;
    const which = `${amount} of its ${terms.length} ${terms.noun}s`;
    const mistake = factor === 0 ? `leaves out ${which}` : `counts twice ${which}`;
    const form = (only?: IndexRange): KindForm => ({
      edits: terms.edit(range, factor, only),
      subjects: [operationLabel(site, stage)],
      says: (label) =>
        `${terms.sum(label)} ${mistake}: ${rangeLabel(terms.noun, range)}${only ? `, for ${rangeLabel('token', only)}` : ''}.`,
    });
    return tokens ? [form(), form(tokens)] : [form()];
  });
}

/** Each query has its own number of keys, and so its own last tile. */
function unfinishedTiles(site: GaugedSite, stage: Stage): KindForm[] {
  const tiles = TILES.filter((tile) => tile < site.sequence.tokens.length);
  return tiles.map((pastTiles) => ({
    edits: { [nameIn(site, stage)]: { terms: { factor: 0, pastTiles } } },
    says: () => `Attention takes only whole tiles of ${pastTiles} keys, and leaves out the newest, which fill none.`,
  }));
}
