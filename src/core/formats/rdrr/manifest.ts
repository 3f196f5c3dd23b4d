import type { FaultlineError } from '../../errors.ts';
import type { Span, StoredTensor } from '../artifact.ts';
import { notAModelFile } from '../damage.ts';
import { rowBytes, storageType } from '../dtypes.ts';
import { requireInsideFolder } from '../file-names.ts';
import { fieldsOf, isRecord } from '../json.ts';
import { requireWithinLimit } from '../limits.ts';
import { isCount, readShape, valueCount } from '../shape.ts';

export const MANIFEST_FILE = 'manifest.json';

export interface ListedShard {
  name: string;
  size: number;
  hash: string | null;
}

export type ListedTensor = Omit<StoredTensor, 'bytes'>;

export function isRdrrShardName(name: string): boolean {
  return /^shard_\d+\.bin$/i.test(name);
}

/** "sha256:AB12" becomes "ab12". */
export function bareDigest(hash: string): string {
  return hash.toLowerCase().replace(/^\w+:/, '');
}

/** `prefix` is the folder of the shards within the artifact's own, with its slash. */
export function readShardList(manifest: Record<string, unknown>, prefix: string): ListedShard[] {
  const { shards } = manifest;
  if (!Array.isArray(shards) || shards.length === 0) throw malformed('it lists no shards');
  requireWithinLimit('shardCount', shards.length, `The number of shards in ${MANIFEST_FILE}`);
  const isBlake3 = String(manifest.hashAlgorithm).toLowerCase() === 'blake3';
  return shards.map((shard: unknown, index) => {
    const fields = fieldsOf(shard);
    const name = fields.filename ?? fields.fileName;
    if (typeof name !== 'string' || !isCount(fields.size)) {
      throw malformed(`shard ${index} needs a filename and a size`);
    }

    const hash = isBlake3 ? (fields.blake3 ?? fields.hash) : (fields.hash ?? fields.blake3);
    const digest = typeof hash === 'string' && hash !== '' ? bareDigest(hash) : null;
    return { name: prefix + requireInsideFolder(name), size: fields.size, hash: digest };
  });
}

export function readTensorList(listed: unknown, shards: readonly ListedShard[]): ListedTensor[] {
  if (!isRecord(listed)) throw malformed('it lists no tensors');
  const entries = Object.entries(listed);
  requireWithinLimit('tensorCount', entries.length, `The number of tensors in ${MANIFEST_FILE}`);
  return entries.map(([name, entry]) => {
    const fields = fieldsOf(entry);
    const shape = readShape(fields.shape);
    if (!shape || typeof fields.dtype !== 'string') throw malformed(`${name} needs a dtype and a shape`);
    const places: unknown[] = Array.isArray(fields.spans) && fields.spans.length > 0 ? fields.spans : [fields];
    const spans = places.map((place) => readSpan(place, name, shards));
    const stated = String(fields.layout ?? '').toLowerCase();
    const layout = (['row', 'col'] as const).find((known) => known === stated);
    // Doppler's Q4_K_M is the block type, not llama.cpp's mix of types.
    const dtype = fields.dtype.toUpperCase().replace(/^Q4_?K(_M)?$/, 'Q4_K');
    const isRepacked = Boolean(fields.sourceTransform ?? fields.storage) || (stated !== '' && !layout);
    return {
      name,
      dtype: isRepacked ? `REPACKED_${dtype}` : dtype,
      shape,
      spans,
      ...(layout && shape.length === 2 ? { layout } : {}),
    };
  });
}

function readSpan(place: unknown, tensor: string, shards: readonly ListedShard[]): Span {
  const { shard, shardIndex = shard, offset, size } = fieldsOf(place);
  if (!isCount(shardIndex) || !isCount(offset) || !isCount(size)) {
    throw malformed(`${tensor} needs a shard, an offset and a size`);
  }
  if (shardIndex >= shards.length) {
    throw malformed(`${tensor} is in shard ${shardIndex}, but only ${shards.length} are listed`);
  }
  return { file: shards[shardIndex].name, offset, size };
}

/** The size that the tensor's type, shape and layout imply. Undefined for an unknown type. */
export function impliedRdrrSize({ dtype, shape, layout }: ListedTensor): number | undefined {
  if (!storageType(dtype)) return undefined;
  if (!layout) return rowBytes(dtype, valueCount(shape));
  const [rows, columns] = layout === 'row' ? shape : shape.toReversed();
  return rows * rowBytes(dtype, columns);
}

function malformed(reason: string): FaultlineError {
  return notAModelFile(MANIFEST_FILE, 'a valid RDRR manifest', reason);
}
