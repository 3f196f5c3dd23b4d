// A model on the Hub that is never downloaded: its headers are read at once, and each weight when it is first needed.
import { FaultlineError } from '../../../core/errors.ts';
import type { Artifact } from '../../../core/formats/artifact.ts';
import { memorySource, type ByteSource, type Folder } from '../../../core/formats/byte-source.ts';
import { hasExtension } from '../../../core/formats/file-names.ts';
import { requireWithinLimit } from '../../../core/formats/limits.ts';
import { openArtifact } from '../../../core/formats/open-artifact.ts';
import { isRdrrShardName } from '../../../core/formats/rdrr/manifest.ts';
import { USUAL_INDEX } from '../../../core/formats/safetensors/open.ts';
import { isLookupTable } from '../../../core/integrity/tensor-roles.ts';
import type { Task } from '../../../core/task.ts';
import { createHasher } from '../../integrity/hashers.ts';
import { chooseFiles } from './choose-files.ts';
import { HubClient, type RemoteFile } from './client.ts';
import { listRevision, type HubReference } from './download.ts';
import type { PieceStore } from './piece-store.ts';
import { rangeSource } from './range-source.ts';

/** A matrix is read from end to end, so few requests are best. Of a table, a run may need only its tokens' rows. */
const PIECE_BYTES = { matrix: 16 * 2 ** 20, table: 2 ** 18 };

interface RangedArtifact {
  artifact: Artifact;
  /** Every byte is of this commit, wherever the branch moves meanwhile. */
  commit: string;
}

interface RangeReading {
  store: PieceStore;
  /** Asked at each table's first read. */
  readsWholeTables: () => boolean;
  onBytes: (count: number) => void;
}

export async function openByRange(source: HubReference, reading: RangeReading, task: Task): Promise<RangedArtifact> {
  const { repository, file } = source;
  const client = new HubClient(repository, task);
  const listing = await listRevision(client, source, false, task);
  const { weights, companions } = chooseFiles(repository, file, [...listing.files.keys()]);
  const names = [...companions, ...weights];

  const opened = new Map<string, ByteSource>();
  const folder: Folder = {
    name: repository,
    list: async () => names,
    async open(name) {
      const isShardOfIndex = weights[0] === USUAL_INDEX && hasExtension(name, '.safetensors');
      if (!listing.files.has(name) || !(names.includes(name) || isShardOfIndex)) return null;
      const open = holdsWeights(name) ? rangeSource : wholeSource;
      const bytes = opened.get(name) ?? open(client, await client.describe(listing, name), reading.onBytes, task);
      opened.set(name, bytes);
      return bytes;
    },
  };
  const isOneFile = file !== undefined || hasExtension(weights[0], '.gguf');
  const artifact = await openArtifact({ folder, file: isOneFile ? weights[0] : undefined });
  for (const tensor of artifact.tensors.values()) {
    const pieceBytes = (): number =>
      isLookupTable(tensor) && !reading.readsWholeTables() ? PIECE_BYTES.table : PIECE_BYTES.matrix;
    tensor.bytes = reading.store.cached(tensor.bytes, pieceBytes);
  }
  return { artifact, commit: listing.commit };
}

function holdsWeights(name: string): boolean {
  return hasExtension(name, '.safetensors') || hasExtension(name, '.gguf') || isRdrrShardName(name);
}

/** A config, an index or a tokenizer: fetched once, and held against its hash. */
function wholeSource(client: HubClient, file: RemoteFile, onBytes: RangeReading['onBytes'], task: Task): ByteSource {
  const { name, size, algorithm, hash } = file;
  async function fetchWhole(): Promise<ByteSource> {
    requireWithinLimit('textBytes', size, `The size of ${name}, in bytes`);
    const bytes = await rangeSource(client, file, onBytes, task).read(0, size);
    const hasher = createHasher(algorithm, size);
    hasher.update(bytes);
    if (hasher.digest() === hash) return memorySource(name, bytes);
    throw new FaultlineError('download-failed', `${name} arrived with the wrong hash. Try again.`);
  }
  let whole: Promise<ByteSource> | undefined;
  return { name, size, read: async (offset, length) => (await (whole ??= fetchWhole())).read(offset, length) };
}
