// The mistakes that decoders and writers of quantized blocks make. Applied to a writer's mistake, each undoes it.
import { bf16ToF32, f32ToF16 } from '../../compute/floats.ts';
import { decodeValues, rowBytes, storageType } from '../../formats/dtypes.ts';
import type { Weight } from '../weight.ts';
import { withPackedRows, withValues } from '../weights/derived-weight.ts';
import { badPatch } from './bad-patch.ts';
import type { BlockMisread } from './schema.ts';

interface BlockFields {
  /** The byte offset of each F16 scale. */
  scales: number[];
  /** Bytes [start, end) hold 4-bit values: in each `group` bytes, all the low nibbles come before the high ones. */
  nibbles?: { start: number; end: number; group: number };
}

const BLOCKS: Record<string, BlockFields | undefined> = {
  Q4_0: { scales: [0], nibbles: { start: 2, end: 18, group: 16 } },
  Q4_1: { scales: [0, 2], nibbles: { start: 4, end: 20, group: 16 } },
  Q5_0: { scales: [0], nibbles: { start: 6, end: 22, group: 16 } },
  Q5_1: { scales: [0, 2], nibbles: { start: 8, end: 24, group: 16 } },
  Q8_0: { scales: [0] },
  Q2_K: { scales: [80, 82] },
  Q3_K: { scales: [108] },
  Q4_K: { scales: [0, 2], nibbles: { start: 16, end: 144, group: 32 } },
  Q5_K: { scales: [0, 2], nibbles: { start: 48, end: 176, group: 32 } },
  Q6_K: { scales: [208], nibbles: { start: 0, end: 128, group: 64 } },
  IQ4_NL: { scales: [0], nibbles: { start: 2, end: 18, group: 16 } },
  IQ4_XS: { scales: [0], nibbles: { start: 8, end: 136, group: 16 } },
};

const Q4_BLOCK = 32;

export function canMisread(weight: Weight, mistake: BlockMisread): boolean {
  const fields = BLOCKS[weight.packedType];
  if (!fields) return weight.rows > 1 && weight.columns % Q4_BLOCK === 0 && mistake.startsWith('nibbles');
  if (mistake === 'rows-unpadded') return weight.columns % (storageType(weight.packedType)?.blockValues ?? 1) !== 0;
  return mistake === 'scale-bf16' || fields.nibbles !== undefined;
}

export function misreadBlocks(weight: Weight, mistake: BlockMisread): Weight {
  const fields = BLOCKS[weight.packedType];
  if (!canMisread(weight, mistake)) {
    throw badPatch(`${weight.name} is held as ${weight.packedType}, which cannot be misread as "${mistake}".`);
  }
  if (!fields) return asMisreadQ4(weight, mistake);
  if (mistake === 'rows-unpadded') {
    return withValues(weight, async (firstRow, rowCount) => {
      const values = (firstRow + rowCount) * weight.columns;
      const bytes = await weight.readPacked(0, firstRow + rowCount);
      return decodeValues(weight.packedType, bytes, values).subarray(firstRow * weight.columns);
    });
  }
  const blockBytes = rowBytes(weight.packedType, 1);
  return withPackedRows(weight, weight.packedType, async (firstRow, rowCount) => {
    const bytes = new Uint8Array(await weight.readPacked(firstRow, rowCount));
    for (let start = 0; start < bytes.length; start += blockBytes) {
      misreadBlock(bytes.subarray(start, start + blockBytes), fields, mistake);
    }
    return bytes;
  });
}

/** In Q4_0 a block has one scale, so misreading its nibbles only moves its values: float weights can show that too. */
function asMisreadQ4(weight: Weight, mistake: BlockMisread): Weight {
  const half = Q4_BLOCK / 2;
  const sourceOf = (at: number): number => (mistake === 'nibbles-swapped' ? at ^ half : (at >> 1) + (at & 1) * half);
  return withValues(weight, async (firstRow, rowCount) => {
    const values = await weight.readRows(firstRow, rowCount);
    return values.map((_, index) => values[index - (index % Q4_BLOCK) + sourceOf(index % Q4_BLOCK)]);
  });
}

function misreadBlock(block: Uint8Array, { scales, nibbles }: BlockFields, mistake: BlockMisread): void {
  if (mistake === 'scale-bf16') {
    for (const at of scales) {
      const bits = f32ToF16(bf16ToF32(block[at] | (block[at + 1] << 8)));
      block.set([bits & 0xff, bits >> 8], at);
    }
  } else if (nibbles) {
    for (let start = nibbles.start; start < nibbles.end; start += nibbles.group) {
      const group = block.slice(start, start + nibbles.group);
      const interleaved = (index: number): number => (group[index >> 1] >> (4 * (index & 1))) & 0xf;
      group.forEach((byte, index) => {
        const swapped = (byte << 4) | (byte >> 4);
        const regrouped = interleaved(index) | (interleaved(index + group.length) << 4);
        block[start + index] = mistake === 'nibbles-swapped' ? swapped : regrouped;
      });
    }
  }
}
