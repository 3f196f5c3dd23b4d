import { rootMeanSquare } from '../../compute/arrays.ts';
import { storageNoise } from '../../formats/dtypes.ts';
import { canMisread, misreadBlocks } from '../../model/patch/misread-blocks.ts';
import { BLOCK_MISREADS, type BlockMisread } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { weightsLabel, namesOf } from './names.ts';
import { packedWrongly, unpackedWrongly } from './quant-packing.ts';
import { singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

const MISTAKES: Record<BlockMisread, string> = {
  'nibbles-swapped': 'have the two nibbles of each byte swapped',
  'nibbles-interleaved': "pair neighbouring values in a byte, where the format pairs each block's two halves",
  'scale-bf16': 'have their scales taken as BF16, where the format has F16',
  'rows-unpadded': "are read without each row's padding to whole blocks",
};

/** Enough rows to tell a correct matrix from a garbled one. */
const SAMPLE_ROWS = 64;

export const quantLayout: TensorCause = {
  id: 'quant-layout',
  inRuntime: "The kernel's unpacking of a block.",
  inFiles: "The quantizer's packing of a block.",
  fix: "Pack and unpack as the format's maker does, and test one matrix against its own dequantizer.",
  async propose(site) {
    const hypotheses = [...packedWrongly(site), ...unpackedWrongly(site)];
    for (const misread of BLOCK_MISREADS) {
      hypotheses.push(...inTheKernel(site, misread), ...(await inTheFile(site, misread)));
    }
    return hypotheses;
  },
};

/** Only the mistakes with packed safetensors, since Transformers is handed no blocks. */
export const quantPacking: TensorCause = {
  ...quantLayout,
  propose: (site) => [...packedWrongly(site), ...unpackedWrongly(site)],
};

/** The runtime reads correct blocks wrongly. */
function inTheKernel(site: Site, misread: BlockMisread): TensorHypothesis[] {
  const from = site.files?.path;
  const readable = suspectedWeights(site).filter((weight) => weight.rows > 1 && canMisread(weight, misread));
  const types = [...new Set(readable.map((weight) => weight.packedType))];
  const ofOneType = types.map((type) => (weight: Weight) => weight.packedType === type);
  const transform = from === undefined ? { misread } : { from, misread };
  return singlesAndGroups(readable, ofOneType).map((group) => ({
    patch: () => transforming(group, transform),
    decoy: () => transforming(group, { ...transform, reverse: true }),
    subjects: namesOf(group),
    explain: (_, label) => `As the runtime decodes them, the quantized blocks of ${label} ${MISTAKES[misread]}.`,
  }));
}

/** The file's blocks are wrong, and undoing the mistake gives the source's values. */
async function inTheFile(site: Site, misread: BlockMisread): Promise<TensorHypothesis[]> {
  const { files } = site;
  const fixed: Weight[] = [];
  for (const source of suspectedWeights(site)) {
    const stored = files?.mismatched.has(source.name) ? files.model.weights.get(source.name) : undefined;
    if (stored && canMisread(stored, misread) && (await isCorrectCopy(misreadBlocks(stored, misread), source))) {
      fixed.push(stored);
    }
  }
  if (!files || fixed.length === 0) return [];
  const blocks = `The ${fixed[0].packedType} blocks of ${weightsLabel(fixed)}`;
  return [
    {
      patch: () => transforming(fixed, { from: files.path }),
      isLocal: true,
      undo: () => transforming(fixed, { misread }),
      explain: () => `${blocks} ${MISTAKES[misread]}. Read that way, they give the source's values.`,
    },
  ];
}

async function isCorrectCopy(copy: Weight, source: Weight): Promise<boolean> {
  const rows = Math.min(SAMPLE_ROWS, source.rows);
  const [actual, wanted] = [await copy.readRows(0, rows), await source.readRows(0, rows)];
  const error = rootMeanSquare(actual.map((value, index) => value - wanted[index]));
  return error <= 2 * storageNoise(copy.stored.dtype) * rootMeanSquare(wanted);
}
