// An edit that does not fit its stage would be ignored, or read past its values.
import type { Operation } from '../graph/settings.ts';
import type { StageSpec } from '../spec.ts';
import { badPatch } from './bad-patch.ts';
import type { InsideEdit, NARROW_PARTS, ValueEdit } from './stage-schema.ts';

const HOLDERS: Record<(typeof NARROW_PARTS)[number], Operation[]> = {
  positions: ['rope'],
  frequencies: ['rope'],
  angles: ['rope'],
  table: ['rope'],
  scores: ['attention'],
  probabilities: ['attention'],
  sum: ['linear', 'norm'],
};

const WITH_TERMS: Operation[] = ['norm', 'attention', 'experts'];
const MAY_RUN_IN_PLACE: Operation[] = ['rope', 'norm', 'linear', 'convolution'];

export function requireFittingInside({ name, operation }: StageSpec, edit: InsideEdit): void {
  const { terms, inPlace, positions, narrow } = edit;
  const demands: [key: string, isSet: unknown, operations: Operation[]][] = [
    ['terms', terms, WITH_TERMS],
    ['terms.ranked', terms?.ranked, ['experts']],
    ['terms.pastTiles', terms?.pastTiles, ['attention']],
    ['inPlace', inPlace, MAY_RUN_IN_PLACE],
    ['positions', positions, ['rope']],
    ...(narrow?.parts ?? []).map((part): [string, boolean, Operation[]] => [`narrow ${part}`, true, HOLDERS[part]]),
  ];
  for (const [key, isSet, operations] of demands) {
    if (!isSet || operations.includes(operation)) continue;
    throw badPatch(`${key} is for ${operations.join(' or ')}, and the operation of ${name} is ${operation}.`);
  }
}

export function requireFittingValues(edit: ValueEdit, { name, width }: StageSpec): void {
  const { within = width, regroup = 1, transpose, round } = edit;
  const divisions = [
    [width, within],
    [within, regroup],
    [width, transpose?.size ?? 1],
    [width, round?.rotation ?? 1],
  ];
  for (const [whole, part] of divisions) {
    if (whole % part !== 0) throw badPatch(`${whole} columns of ${name} do not come in runs of ${part}.`);
  }
  if (!Number.isInteger(Math.log2(round?.rotation ?? 1))) throw badPatch('round.rotation must be a power of two.');
  if (round && round.type.endsWith('int') !== (round.bits !== undefined)) {
    throw badPatch('round.bits goes with the types "int" and "uint", which need it.');
  }
}
