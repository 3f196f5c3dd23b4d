// The forms of quant-layout in a matrix whose codes and scales are stored apart.
import { sameJson } from '../../formats/json.ts';
import { otherUnpackings, packingOf, type OtherUnpacking } from '../../model/patch/misread-packing.ts';
import type { Weight } from '../../model/weight.ts';
import type { TensorHypothesis, Site } from '../search/hypothesis.ts';
import { namesOf } from './names.ts';
import { FUSED_GROUPS, patternOfOneExpert, singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

/** The runtime reads correct tensors wrongly. */
export function unpackedWrongly(site: Site): TensorHypothesis[] {
  const from = site.files?.path;
  const readings = suspectedWeights(site).flatMap((weight) => {
    const packing = packingOf(weight);
    return packing ? otherUnpackings(packing).map((other): [Weight, OtherUnpacking] => [weight, other]) : [];
  });
  const byReading = Map.groupBy(readings, ([, { unpacking }]) => JSON.stringify(unpacking));
  return [...byReading.values()].flatMap((alike) => {
    const [[, { unpacking: unpack, mistake, how }]] = alike;
    const weights = alike.map(([weight]) => weight);
    return singlesAndGroups(weights, FUSED_GROUPS).map((group) => ({
      patch: () => transforming(group, from === undefined ? { unpack } : { from, unpack }),
      subjects: namesOf(group),
      explain: (_: number, label: string) => `The runtime has ${mistake}: it reads ${label} ${how}.`,
    }));
  });
}

/** The comparison with the source has found how the file's tensors are packed. The replay shows that this is the fault. */
export function packedWrongly({ files, suspects }: Site): TensorHypothesis[] {
  const mispacked = files?.mispacked;
  const wrong = [...new Set(suspects.flatMap(({ weights }) => weights))].filter(({ name }) => mispacked?.has(name));
  const first = wrong.length > 0 && mispacked?.get(wrong[0].name);
  if (!files || !first) return [];
  const others = [...(mispacked?.values() ?? [])].filter(({ unpacking }) => sameJson(unpacking, first.unpacking));
  const spread = others.length > 1 ? ` In all, ${others.length} matrices of the file have this.` : '';
  const { unpacking: unpack, message } = first;
  // Its first sentence, without the tensor's name.
  const [mistake] = message.slice(message.indexOf(' has ')).split('. ');
  const hasOneRemedy = unpack && wrong.every(({ name }) => sameJson(mispacked?.get(name)?.unpacking, unpack));
  return [
    {
      patch: () => transforming(wrong, { from: files.path }, patternOfOneExpert),
      undo: hasOneRemedy ? () => transforming(wrong, { unpack }, patternOfOneExpert) : undefined,
      isInFiles: true,
      subjects: namesOf(wrong),
      explain: (_, label) => `Each matrix of ${label}${mistake}.${spread}`,
    },
  ];
}
