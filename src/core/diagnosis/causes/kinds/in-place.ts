import type { InsideEdit } from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import { defineKind, nameIn, stageNamed, withTwins, type KindForm, type GaugedSite } from './forms.ts';
import { subjectLabel } from './words.ts';

type InPlace = NonNullable<InsideEdit['inPlace']>;

const TILES = [1, 4, 8, 16, 32, 64, 128, 256];
/** Any other operation than a product runs again for each part. */
const MOST_PARTS = 64;

export const inPlace = defineKind(
  {
    id: 'in-place',
    inRuntime: 'A kernel whose output buffer is also its input.',
    fix: 'Read every input that an output needs before writing any of them, or write to another buffer.',
  },
  (site) =>
    withTwins(site, (stage) =>
      waysOf(site, stage).map(([edit, what]): KindForm => {
        return {
          edits: { [nameIn(site, stage)]: { inPlace: edit } },
          subjects: [subjectLabel(site, stage)],
          says: (label) => `The candidate computes ${label} in place: ${what}.`,
        };
      }),
    ),
);

function waysOf(site: GaugedSite, stage: Stage): [InPlace, string][] {
  const { width, headDim } = stage;
  if (stage.operation === 'rope') {
    const { pairing, rotaryDim, firstDim } = stage.settings;
    const pairs =
      pairing === 'half' ? { size: rotaryDim / 2, first: firstDim, every: headDim ?? width } : { size: 1, every: 2 };
    const ways: [InPlace, string][] = [
      [pairs, 'the second value of each pair comes from the first, which is already rotated'],
      [{ ...pairs, backwards: true }, 'the first value of each pair comes from the second, which is already rotated'],
    ];
    return rotaryDim > 0 ? ways : [];
  }
  if (stage.operation === 'convolution') {
    return [[{ size: 1, alongTokens: true }, 'each token of the prompt reads earlier ones that are already convolved']];
  }
  const isSquare = stage.operation === 'linear' && stageNamed(site, stage.inputs[0]).width === width;
  if (!isSquare && stage.operation !== 'norm') return [];
  const run = stage.operation === 'norm' ? (stage.weights[0]?.columns ?? headDim ?? width) : width;
  const sizes = [...new Set([...TILES, run / 2, run / 4])].filter(
    (size) => Number.isInteger(size) && size < run && (isSquare || run / size <= MOST_PARTS),
  );
  return sizes.map((size) => [
    { size, ...(run < width && { every: run }) },
    `it writes ${size === 1 ? 'one column' : `${size} columns`} at a time, and the rest read those already written`,
  ]);
}
