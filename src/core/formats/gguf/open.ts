import type { GgufArtifact, StoredTensor } from '../artifact.ts';
import { sliceSource, type ByteSource, type Folder } from '../byte-source.ts';
import { errorFinding, findOverlaps, missingShard, readIfIntact, readOrReport, truncatedFile } from '../damage.ts';
import { rowBytes, storageType } from '../dtypes.ts';
import { numberedSet, originalName } from '../file-names.ts';
import { openQuestion, type Finding } from '../finding.ts';
import { formatShape, valueCount } from '../shape.ts';
import { readGgufHeader, type GgufHeader } from './header.ts';

/** How much of a split file one part stands for. `what-is-there`: the whole, unless no other part lies beside it. */
export type SplitExtent = 'whole' | 'what-is-there' | 'part';

export async function openGguf(folder: Folder, file: string, extent: SplitExtent): Promise<GgufArtifact> {
  const { parts, own } = await findParts(folder, file);
  const others = parts.filter((_, index) => index !== own);
  const isLooseShard = others.length > 0 && !(await standsForWhole(folder, others, extent));
  const artifact: GgufArtifact = {
    format: 'gguf',
    name: file,
    folder,
    shards: [],
    isLooseShard,
    notGiven: isLooseShard ? others : undefined,
    tensors: new Map(),
    findings: [],
    metadata: new Map(),
  };
  const { findings } = artifact;
  let tensorsListed = 0;
  for (const [index, name] of parts.entries()) {
    if (isLooseShard && index !== own) continue;
    const source = await folder.open(name);
    artifact.shards.push({ name, source });
    if (!source) findings.push(missingShard(name, parts.length > 1 ? `the name of ${file}` : 'the folder'));
    const header = source && (await readOrReport(source, findings, readGgufHeader));
    if (!source || !header) continue;
    if (index === 0 || isLooseShard) artifact.metadata = header.metadata;
    findings.push(...checkPlaceInSplit(name, header, index, parts.length));
    tensorsListed += header.entries.length;
    for (const tensor of readTensors(source, header, findings)) {
      if (artifact.tensors.has(tensor.name)) {
        findings.push(
          errorFinding('overlap', name, `${tensor.name} is stored twice. Convert the model again.`, tensor.name),
        );
      }
      artifact.tensors.set(tensor.name, tensor);
    }
  }
  findings.push(...findOverlaps(artifact.tensors.values()));
  const promised = artifact.metadata.get('split.tensors.count') ?? tensorsListed;
  if (promised !== tensorsListed && findings.length === 0 && !isLooseShard) {
    const message = `The parts hold ${tensorsListed} tensors, but the first promises ${promised}. Download all the parts again.`;
    findings.push(errorFinding('missing-tensor', file, message));
  }
  if (isLooseShard && own === 0 && extent !== 'part') findings.push(firstPartAlone(file));
  return artifact;
}

async function standsForWhole(folder: Folder, otherParts: string[], extent: SplitExtent): Promise<boolean> {
  if (extent !== 'what-is-there') return extent === 'whole';
  return (await folder.list()).some((name) => otherParts.includes(name));
}

/** Runtimes are given a split model by its first part, so that part cannot be called intact without the others. */
function firstPartAlone(file: string): Finding {
  const message = `${file} stands for a split model, and no other part is beside it. Put them all in one folder, under their own names.`;
  return openQuestion('missing-shard', message, file);
}

/** Parts are found by name, but a merged file may have kept a part's name. `own` is the place of `file` among them. */
async function findParts(folder: Folder, file: string): Promise<{ parts: string[]; own: number }> {
  const parts = numberedSet(originalName(file));
  const header = parts && (await readIfIntact(folder, file, readGgufHeader));
  if (!parts || (header && splitCount(header) <= 1)) return { parts: [file], own: 0 };
  const own = parts.indexOf(originalName(file));
  return { parts: parts.with(own, file), own };
}

function splitCount({ metadata }: GgufHeader): number {
  return Number(metadata.get('split.count')) || 1;
}

function checkPlaceInSplit(name: string, header: GgufHeader, index: number, count: number): Finding[] {
  const claimedIndex = Number(header.metadata.get('split.no') ?? 0);
  if (splitCount(header) === count && claimedIndex === index) return [];
  const remedy = 'Keep all the parts in one folder, under their own names (NAME-00001-of-0000N.gguf).';
  const claim = `${name} is part ${claimedIndex + 1} of ${splitCount(header)}, but was found as part ${index + 1} of ${count}.`;
  return [errorFinding('missing-shard', name, `${claim} ${remedy}`)];
}

function readTensors(source: ByteSource, { entries, alignment }: GgufHeader, findings: Finding[]): StoredTensor[] {
  const file = source.name;
  const starts = [...new Set(entries.map((entry) => entry.offset))].sort((a, b) => a - b);
  const nextStart = new Map(starts.map((start, index) => [start, starts[index + 1] ?? Math.max(start, source.size)]));
  // llama.cpp's forks have a Q2_0 with other blocks, which shows in the room that each tensor is given.
  const hasForksBlocks = entries.some(({ dtype, shape, offset }) => {
    if (dtype !== 'Q2_0' || offset === starts.at(-1)) return false;
    const spare = (nextStart.get(offset) as number) - offset - rowBytes(dtype, valueCount(shape));
    return spare < 0 || spare >= alignment;
  });
  const tensors: StoredTensor[] = [];
  let end = 0;
  for (const { name, dtype: stated, shape, offset } of entries) {
    const dtype = stated === 'Q2_0' && hasForksBlocks ? 'Q2_0 with blocks of another size' : stated;
    const type = storageType(dtype);
    if (type && (shape.at(-1) ?? 1) % type.blockValues !== 0) {
      const problem = `${name} is ${dtype} ${formatShape(shape)}, but its rows are not whole blocks of ${type.blockValues}`;
      findings.push(errorFinding('shape-mismatch', file, `${problem}. Convert the model again.`, name));
      continue;
    }
    if (offset % alignment !== 0) {
      const message = `${name} does not begin at a multiple of ${alignment} bytes, so its offset is wrong. Convert the model again.`;
      findings.push(errorFinding('overlap', file, message, name));
    }
    // The size of an unknown type is not stored, so it is taken to reach the next tensor.
    const size = type
      ? (valueCount(shape) / type.blockValues) * type.blockBytes
      : (nextStart.get(offset) ?? offset) - offset;
    end = Math.max(end, offset + size);
    if (offset + size > source.size) continue;
    tensors.push({ name, dtype, shape, spans: [{ file, offset, size }], bytes: sliceSource(source, offset, size) });
  }
  if (end > source.size) findings.push(truncatedFile(source, end));
  return tensors;
}
