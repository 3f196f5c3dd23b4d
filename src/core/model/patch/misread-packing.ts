// The mistakes that kernels and packers make with codes and scales that are stored apart.
import { packedTensor, type Quantity } from '../../formats/packed/dequantize.ts';
import { WORD_BITS } from '../../formats/packed/grids.ts';
import {
  isBitGrid,
  isInteger,
  PACK_ORDERS,
  TRANSPOSITIONS,
  type Packing,
  type PackOrder,
  type Unpacking,
} from '../../formats/packed/packing.ts';
import type { Weight } from '../weight.ts';
import { badPatch } from './bad-patch.ts';

export interface OtherUnpacking {
  unpacking: Unpacking;
  /** "the zero point off by one". */
  mistake: string;
  /** Follows "read": "with 1 added to each zero point". */
  how: string;
}

const GROUP_SIZES = [16, 32, 64, 128, 256];
const ORDER_NAMES: Record<PackOrder, string> = {
  sequential: 'in plain order',
  interleaved: "in AWQ's interleaved order",
  deinterleaved: "in the inverse of AWQ's order",
  reversed: 'from the top bits down',
  'pairs-swapped': 'with neighbours swapped',
};

/** Undefined for a weight that is not packed, or no longer as its files hold it. */
export function packingOf({ stored, viewOf }: Weight): Packing | undefined {
  return viewOf && stored.packing;
}

export function unpackedAs(weight: Weight, unpacking: Unpacking, quantity: Quantity = 'values'): Weight {
  const { viewOf, name, stored } = weight;
  if (!viewOf || !stored.packing) {
    throw badPatch(`${name} is stored as ${stored.dtype}, which has no scales to unpack.`);
  }
  if ((unpacking.order ?? unpacking.zeroOrder) && !hasWholeWords(stored.packing)) {
    throw badPatch(`${name} has codes that run across words, so they have no other order.`);
  }
  return { ...viewOf(packedTensor(stored.packing, unpacking, quantity)), name };
}

function hasWholeWords({ codes }: Packing): boolean {
  return WORD_BITS % codes.bits === 0 && (codes.along === 'rows' || (codes.columns * codes.bits) % WORD_BITS === 0);
}

/** Each usual way to read these tensors that is not the stated one. */
export function otherUnpackings(packing: Packing): OtherUnpacking[] {
  return [...ofZeros(packing), ...ofOrders(packing), ...ofGroups(packing), ...ofScales(packing)];
}

function ofZeros(packing: Packing): OtherUnpacking[] {
  if (!isInteger(packing)) return [];
  const shifted = (zeroShift: number, mistake: string): OtherUnpacking => {
    const how = `with ${Math.abs(zeroShift)} ${zeroShift > 0 ? 'added to' : 'taken from'} each zero point`;
    return { unpacking: { zeroShift }, mistake, how };
  };
  const others = [1, -1].map((shift) => shifted(shift, 'the zero point off by one'));
  const { zeros, offsets } = packing;
  if (typeof zeros === 'number' && zeros > 1) others.push(shifted(-zeros, 'the zero point left out'));
  if (offsets) {
    others.push({ unpacking: { offsets: 'ignored' }, mistake: 'the zero point left out', how: 'without the biases' });
  }
  return others;
}

function ofOrders(packing: Packing): OtherUnpacking[] {
  const { codes, zeros } = packing;
  if (!hasWholeWords(packing) || (codes.bits === 8 && packing.kind !== 'int')) return [];
  const mistake = 'the wrong packing order';
  return PACK_ORDERS.filter((order) => order !== (codes.order ?? 'sequential')).flatMap((order) => {
    const reading = (what: string, unpacking: Unpacking): OtherUnpacking => {
      return { unpacking, mistake, how: `with each word's ${what} ${ORDER_NAMES[order]}` };
    };
    const ofCodes = reading('codes', { order });
    if (!isBitGrid(zeros)) return [ofCodes];
    const ofBoth = reading('codes and zero points', { order, zeroOrder: order });
    return [ofCodes, ofBoth, reading('zero points', { zeroOrder: order })];
  });
}

function ofGroups({ groupIndex, groupSize: stated, groupSizeOfScales, scales, codes }: Packing): OtherUnpacking[] {
  if (groupIndex) {
    return [
      { unpacking: { ignoreGroupIndex: true }, mistake: 'g_idx ignored', how: 'with the columns grouped as they lie' },
    ];
  }
  if (scales.columns === 1) return [];
  const sizes = new Set([groupSizeOfScales ?? stated, ...GROUP_SIZES].map((size) => Math.min(size, codes.columns)));
  sizes.delete(Math.min(stated, codes.columns));
  return [...sizes].map((groupSize) => ({
    unpacking: { groupSize },
    mistake: 'the wrong group size',
    how: `in groups of ${groupSize}${Number.isFinite(stated) ? `, not ${stated}` : ''}`,
  }));
}

function ofScales({ scales, offsets, divisor }: Packing): OtherUnpacking[] {
  const inverse = divisor ? 'with the inverse of the global scale' : 'with the inverse of each scale';
  const others: OtherUnpacking[] = [
    { unpacking: { scales: 'inverted' }, mistake: 'the scales inverted', how: inverse },
  ];
  if (scales.rows === 1 || scales.columns === 1) return others;
  const mistake = 'the scales transposed';
  for (const way of scales.rows === scales.columns ? TRANSPOSITIONS.slice(0, 1) : TRANSPOSITIONS) {
    others.push({ unpacking: { scales: way }, mistake, how: "with the scales' two axes exchanged" });
    const how = 'with the two axes of the scales and biases exchanged';
    if (offsets) others.push({ unpacking: { scales: way, offsets: way }, mistake, how });
  }
  return others;
}
