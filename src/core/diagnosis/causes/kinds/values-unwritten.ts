import type { IndexRange, Region, StageEdits } from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import { fitRange } from './fit-range.ts';
import { defineKind, inLayer, nameIn, valuesBefore, type KindForm, type GaugedSite } from './forms.ts';
import { placesOf, wrongRange, type ValuePlace } from './places.ts';
import { rangeLabel, valueLabel } from './words.ts';

/** What a region may hold in place of the right values. */
interface Filling {
  holds: string;
  edit(region: Region): StageEdits;
  /** Whether to look for it in some columns. */
  mayFillColumns(): Promise<boolean>;
}

export const valuesUnwritten = defineKind(
  {
    id: 'values-unwritten',
    inRuntime: 'A dispatch or a copy that covers too little, or a buffer that is read before it is written or cleared.',
    fix: 'Write every row and column before the next stage reads them.',
  },
  async (site) => {
    const forms: KindForm[] = [];
    for (const place of placesOf(site)) {
      const stale = staleValues(site, place);
      for (const filling of [zeros(place), ...stale.map((value) => leftOver(site, place, value))]) {
        forms.push(...(await regionsOf(site, place, filling)));
      }
      if (place.value.operation === 'linear') forms.push(...stale.map((value) => uncleared(site, place, value)));
    }
    return forms;
  },
);

function zeros({ edit, readers, isRecorded, isOutput }: ValuePlace): Filling {
  // Zero columns on the way into a product are terms left out of its sum.
  const isSummed = readers.every(({ operation }) => operation === 'linear' || (isOutput && operation === 'activation'));
  return {
    holds: 'zeros',
    edit: (region) => edit({ scale: { factor: 0, ...region } }),
    mayFillColumns: async () => isRecorded || !isSummed,
  };
}

/** What the output's buffer may have held before. */
function staleValues(site: GaugedSite, { value, isOutput, isRecorded }: ValuePlace): Stage[] {
  if (!isOutput) return [];
  const previous = inLayer(site, value, (value.layer ?? 0) - 1);
  const earlier = valuesBefore(site, value, value.width).filter(
    ({ name }) => isRecorded || value.inputs.includes(name),
  );
  return [...earlier, ...(previous ? [previous] : [])];
}

function leftOver(site: GaugedSite, { value }: ValuePlace, stale: Stage): Filling {
  const edit: Filling['edit'] = (region) => ({
    [nameIn(site, value)]: { writes: { take: { from: nameIn(site, stale), ...region } } },
  });
  async function mayFillColumns(): Promise<boolean> {
    // The error is then a part of what taking all would add, and lies along that with all of its length.
    const { cosine, size } = await site.gauge.effectOf({ stages: edit({}) });
    return cosine > site.gauge.chanceCosine && cosine * size > 0.5;
  }
  return { holds: `stale values, those of ${valueLabel(site, stale)}`, edit, mayFillColumns };
}

async function regionsOf(site: GaugedSite, { value, label }: ValuePlace, filling: Filling): Promise<KindForm[]> {
  const tokens = wrongRange(site);
  const axis = {
    length: value.width,
    headDim: value.headDim,
    edit: (columns: IndexRange) => filling.edit({ columns }),
  };
  const fitted = (await filling.mayFillColumns()) ? await fitRange(site.gauge, axis) : [];
  const regions: Region[] = [
    ...fitted.map(({ range }) => ({ columns: range })),
    ...(tokens ? [{ tokens }, ...fitted.map(({ range }) => ({ tokens, columns: range }))] : []),
  ];
  return regions.map((region) => {
    const parts = [
      region.columns && columnsLabel(region.columns, value.headDim),
      region.tokens && `the rows of ${rangeLabel('token', region.tokens)}`,
    ];
    const where = parts.filter(Boolean).join(' in ');
    return {
      edits: filling.edit(region),
      subjects: [label],
      says: (subjects) =>
        `In ${subjects}, there are ${filling.holds}${filling.holds === 'zeros' ? '' : ','} in ${where}.`,
    };
  });
}

function columnsLabel(range: IndexRange, headDim: number | null): string {
  const { first, end = 0, every } = range;
  const isHeads = headDim && !every && first % headDim === 0 && end % headDim === 0;
  const heads = isHeads ? ` (${rangeLabel('head', { first: first / headDim, end: end / headDim })})` : '';
  return rangeLabel('column', range) + heads;
}

function uncleared(site: GaugedSite, { value, label }: ValuePlace, stale: Stage): KindForm {
  return {
    edits: { [nameIn(site, value)]: { writes: { plus: { from: nameIn(site, stale), factor: 1 } } } },
    says: () => `The product that gives ${label} is added to a buffer that still holds ${valueLabel(site, stale)}.`,
  };
}
