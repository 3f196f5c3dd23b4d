import { fieldsOf } from '../../formats/json.ts';
import { LeafHasher, merkleRoot, type CreateHasher } from '../../integrity/hashes.ts';
import { shardSetHash } from '../../integrity/manifest-hashes.ts';
import { writeWhole, type FileSink, type OutputSink } from '../output-sink.ts';
import { encodeTensor, plannedBytes } from '../plan.ts';
import type { WrittenFile } from '../report.ts';
import type { RdrrPlan, RdrrTensor } from './plan.ts';

const LEAF_BYTES = 2 ** 20;

/** Writes the shards and the tokenizer, and gives back the manifest for the caller to write last. */
export async function writeRdrr(
  plan: RdrrPlan,
  sink: OutputSink,
  createHasher: CreateHasher,
): Promise<{ files: WrittenFile[]; manifest: Record<string, unknown> }> {
  const shardWriter = new ShardWriter(plan, sink);
  const tensors: Record<string, unknown> = {};
  const roots: Record<string, string> = {};
  for (const tensor of plan.tensors) {
    tensors[tensor.name] = tensorEntry(tensor, shardWriter.position, plan.shardBytes);
    const leaves = new LeafHasher(createHasher, LEAF_BYTES);
    for await (const bytes of encodeTensor(tensor)) {
      leaves.update(bytes);
      await shardWriter.write(bytes);
    }
    roots[tensor.name] = `sha256:${merkleRoot(createHasher, leaves.finish())}`;
  }
  const files = await shardWriter.finish();
  const shards = files.map(({ name, size, sha256 }, index) => ({
    index,
    filename: name,
    size,
    hash: sha256,
    offset: index * plan.shardBytes,
  }));
  for (const [name, bytes] of plan.tokenizerFiles) files.push(await writeWhole(sink, name, bytes));

  const manifest = {
    ...plan.description,
    hashAlgorithm: 'sha256',
    totalSize: shardWriter.position,
    artifactIdentity: { sourceFormat: 'safetensors', shardSetHash: shardSetHash(createHasher, 'sha256', shards) },
    shards,
    tensors,
    integrityExtensions: { contractVersion: 1, blockMerkle: { blockSize: LEAF_BYTES, roots } },
  };
  return { files, manifest };
}

/** The same model, for a manifest that lies one folder above its other files. */
export function manifestOverSubfolder(manifest: Record<string, unknown>, subfolder: string): Record<string, unknown> {
  const tokenizer = fieldsOf(manifest.tokenizer);
  return {
    ...manifest,
    weightsRef: { artifactRoot: subfolder },
    tokenizer: { ...tokenizer, file: `${subfolder}/${tokenizer.file}` },
  };
}

/** `start` counts from the first byte of the first shard. */
function tensorEntry(tensor: RdrrTensor, start: number, shardBytes: number): Record<string, unknown> {
  const { dtype, shape, role, group } = tensor;
  const size = plannedBytes(tensor);
  const spans: { shardIndex: number; offset: number; size: number }[] = [];
  for (let at = start; at < start + size;) {
    const offset = at % shardBytes;
    const length = Math.min(shardBytes - offset, start + size - at);
    spans.push({ shardIndex: Math.floor(at / shardBytes), offset, size: length });
    at += length;
  }
  const place = spans.length === 1 ? { shard: spans[0].shardIndex, offset: spans[0].offset } : { spans };
  return { ...place, size, shape, role, group, ...(dtype === 'Q4_K' ? { dtype: 'Q4_K_M', layout: 'row' } : { dtype }) };
}

/** Cuts one stream of bytes into shards. */
class ShardWriter {
  position = 0;
  readonly #plan: RdrrPlan;
  readonly #sink: OutputSink;
  readonly #written: WrittenFile[] = [];
  #current: FileSink | null = null;

  constructor(plan: RdrrPlan, sink: OutputSink) {
    this.#plan = plan;
    this.#sink = sink;
  }

  async write(bytes: Uint8Array): Promise<void> {
    const { shardBytes, shardNames } = this.#plan;
    for (let at = 0; at < bytes.length;) {
      const piece = bytes.subarray(at, at + shardBytes - (this.position % shardBytes));
      this.#current ??= await this.#sink.create(shardNames[this.#written.length]);
      await this.#current.write(piece);
      at += piece.length;
      this.position += piece.length;
      if (this.position % shardBytes === 0) await this.finish();
    }
  }

  /** Closes the shard that is open, and lists them all. */
  async finish(): Promise<WrittenFile[]> {
    if (this.#current) this.#written.push(await this.#current.close());
    this.#current = null;
    return this.#written;
  }
}
