import { isOverVocabulary } from '../../../model/graph/head.ts';
import {
  GGML_CACHE_TYPES,
  type InsideEdit,
  type NarrowFloat,
  type HeldType,
} from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import { list } from '../../../wording.ts';
import { defineKind, nameIn, withTwins, type KindForm, type GaugedSite } from './forms.ts';
import { outputPlace, placesOf, type ValuePlace } from './places.ts';
import { operationLabel, subjectLabel } from './words.ts';

type Narrow = NonNullable<InsideEdit['narrow']>;

/** Each type's rounding error, in multiples of BF16's. */
const FLOAT_ERRORS: [NarrowFloat, number][] = [
  ['F16', 1 / 8],
  ['BF16', 1],
  ['BF16_truncated', 2],
  ['F8_E4M3', 16],
  ['F8_E5M2', 32],
];
const HALF_TYPES = FLOAT_ERRORS.slice(0, 2);
const SUM_TILES = [1, 2, 4, 8, 16, 32, 64, 128, 256];
const PROBED_TILE = 64;
/** Stands for one scale over a whole tensor. */
const WHOLE_TENSOR = 2 ** 30;

export const narrowType = defineKind(
  {
    id: 'narrow-type',
    inRuntime: "That buffer's or variable's type. A cast of the whole model also narrows its positions and tables.",
    fix: 'Hold this value in a wider type: F32 for positions, angles and sums, and 8 bits or more for a KV cache.',
  },
  async (site) => {
    const forms = withTwins(site, (stage) => narrowParts(site, stage));
    const ofLogits = site.suspects.filter(({ name }) => name === 'logits').map((stage) => outputPlace(site, stage));
    for (const place of [...ofLogits, ...placesOf(site)]) forms.push(...(await narrowValues(site, place)));
    for (const stage of site.suspects.toReversed()) forms.push(...(await narrowSums(site, stage)));
    return forms;
  },
);

/** A rounding is tried only where it would give an error of about the size that is there. */
function isOfRightSize(size: number): boolean {
  return size > 0.25 && size < 3;
}

function typeLabel({ type, bits, group, rotation }: HeldType): string {
  if (type === 'BF16_truncated') return 'BF16, cut off rather than rounded';
  if (type.startsWith('Q')) return `${type[1]} bits (${type}${rotation ? ', behind a Hadamard rotation' : ''})`;
  if (!bits) return type;
  const part = group ? `every ${group} values` : 'each token';
  const each = group === WHOLE_TENSOR ? 'the whole tensor' : part;
  return `${bits}-bit integers, with ${type === 'int' ? 'a scale' : 'a scale and an offset'} for ${each}`;
}

export function heldIn({ edit, label }: ValuePlace, round: HeldType): KindForm {
  const verb = round.bits || round.type.startsWith('Q') ? 'quantizes' : 'rounds';
  return {
    edits: edit({ round }),
    subjects: [label],
    says: (subjects) => `The candidate ${verb} ${subjects} to ${typeLabel(round)}.`,
  };
}

/** llama.cpp rotates heads of 64 values or more before it quantizes them: keys whole, and values 64 at a time. */
export function ggmlRoundings(type: HeldType['type'], headDim: number | null): HeldType[] {
  const widest = headDim ? headDim & -headDim : 0;
  const rotations = widest >= 64 ? [...new Set([64, widest])] : [];
  return [...rotations.map((rotation) => ({ type, rotation })), { type }];
}

async function narrowValues({ gauge }: GaugedSite, place: ValuePlace): Promise<KindForm[]> {
  const { value, readers, isRecorded } = place;
  const sizeOf = async (round: HeldType): Promise<number> =>
    (await gauge.effectOf({ stages: place.edit({ round }) })).size;
  const ofBf16 = await sizeOf({ type: 'BF16' });
  // Values that are BF16 already are not moved by the probe.
  const floats = FLOAT_ERRORS.filter(([, error]) => (ofBf16 === 0 ? error > 2 : isOfRightSize(error * ofBf16)));
  const roundings: HeldType[] = floats.map(([type]) => ({ type }));

  const isCached = readers.some(({ operation, inputs }) => operation === 'attention' && inputs[0] !== value.name);
  if (isCached || isRecorded || readers.some(({ operation }) => operation === 'linear')) {
    const ofEightBits = await sizeOf({ type: 'int', bits: 8, group: 64 });
    const widths = (isCached ? [8, 6, 5, 4, 3, 2] : [8, 4]).filter((bits) =>
      isOfRightSize(2 ** (8 - bits) * ofEightBits),
    );
    const groups = new Set([undefined, value.headDim ?? undefined, 32, 64, 128, WHOLE_TENSOR]);
    for (const bits of widths) {
      const ofGgml = GGML_CACHE_TYPES.filter((type) => Number(type[1]) === bits);
      roundings.push(...ofGgml.flatMap((type) => ggmlRoundings(type, isCached ? value.headDim : null)));
      for (const group of groups) roundings.push({ type: 'int', bits, group }, { type: 'uint', bits, group });
    }
  }
  return roundings.map((round) => heldIn(place, round));
}

const PART_WORDS: Record<Narrow['parts'][number], string> = {
  positions: 'positions',
  frequencies: 'frequencies',
  angles: 'angles',
  table: 'cosines and sines',
  scores: 'scores',
  probabilities: 'probabilities',
  sum: 'sum of squares',
};

const NARROW_PARTS: Partial<Record<Stage['operation'], Narrow['parts'][]>> = {
  rope: [
    ['positions'],
    ['frequencies'],
    ['angles'],
    ['table'],
    ['frequencies', 'table'],
    ['positions', 'angles'],
    ['positions', 'frequencies'],
    ['positions', 'frequencies', 'angles'],
    ['positions', 'frequencies', 'angles', 'table'],
  ],
  attention: [['scores'], ['probabilities'], ['scores', 'probabilities']],
  norm: [['sum']],
};

function narrowParts(site: GaugedSite, stage: Stage): KindForm[] {
  const sums: Partial<Narrow>[] = [{}, { roundsTiles: true }, { tile: stage.width }];
  return (NARROW_PARTS[stage.operation] ?? []).flatMap((parts) =>
    HALF_TYPES.flatMap(([type]) =>
      (stage.operation === 'norm' ? sums : [{}]).map((how): KindForm => ({
        edits: { [nameIn(site, stage)]: { narrow: { parts, type, ...how } } },
        subjects: [subjectLabel(site, stage)],
        says: (label) =>
          `In ${label}, the candidate holds the ${list(parts.map((part) => PART_WORDS[part]))} in ${type}.`,
      })),
    ),
  );
}

/** The error of a running total grows with the root of the number of times that it is rounded. */
async function narrowSums(site: GaugedSite, stage: Stage): Promise<KindForm[]> {
  if (stage.operation !== 'linear' || isOverVocabulary(stage.name)) return [];
  const form = (type: NarrowFloat, tile: number, roundsTiles = false): KindForm => ({
    edits: { [nameIn(site, stage)]: { narrow: { parts: ['sum'], type, tile, roundsTiles } } },
    subjects: [operationLabel(site, stage)],
    says: (label) =>
      `In ${label}, the accumulator is ${type}: the sum is rounded after ${tile === 1 ? 'each term' : `every ${tile} terms`}.`,
  });
  const { size } = await site.gauge.effectOf({ stages: form('BF16', PROBED_TILE).edits });
  return HALF_TYPES.flatMap(([type, error]) =>
    SUM_TILES.filter((tile) => tile < stage.weights[0].columns)
      .filter((tile) => Math.abs(Math.log2(size * error * Math.sqrt(PROBED_TILE / tile))) < 1)
      .flatMap((tile) => [form(type, tile), form(type, tile, true)]),
  );
}
