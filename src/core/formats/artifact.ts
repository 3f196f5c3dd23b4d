import type { ByteSource, Folder } from './byte-source.ts';
import type { Finding } from './finding.ts';
import type { Packing } from './packed/packing.ts';

export type ArtifactFormat = 'safetensors' | 'gguf' | 'rdrr';

/** Where an artifact is: a whole folder, or one file in it (a GGUF, a loose shard). */
export interface ArtifactLocation {
  folder: Folder;
  file?: string;
  /** What to call it, where the file's name is only a hash. */
  name?: string;
}

/** A run of bytes in one of the artifact's files. */
export interface Span {
  file: string;
  offset: number;
  size: number;
}

/** A tensor as its file stores it: the file's own name, order and type. */
export interface StoredTensor {
  name: string;
  /** Upper case, as ggml spells it: F32, BF16, Q4_K. It may be a type that we cannot decode. */
  dtype: string;
  /** Slowest axis first, as in PyTorch, whatever the file's own order. */
  shape: number[];
  /** RDRR only. `row`: each row is padded to whole blocks. `col`: the transpose is stored that way. */
  layout?: 'row' | 'col';
  spans: Span[];
  /** The spans, joined. */
  bytes: ByteSource;
  /** Where it stands for codes and scales that are stored apart. `bytes` then give its values in F32. */
  packing?: Packing;
  /** Where an adapter has changed it. `bytes` then give the result, and not what lies in the spans. */
  adapter?: {
    /** What the adapter has added. */
    change: StoredTensor;
    /** The `dtype` of the base's tensor. */
    baseType: string;
    /** Null where the adapter holds the tensor whole. */
    lora: LoraSettings | null;
  };
}

export interface LoraSettings {
  rank: number;
  alpha: number;
  /** Multiplies B * A. */
  scale: number;
}

/** One of the files that hold tensors. `source` is null where it is missing. */
export interface Shard {
  name: string;
  source: ByteSource | null;
}

/** The structure of an artifact of any architecture. Damage is listed in `findings`, not thrown. */
interface ArtifactBase {
  format: ArtifactFormat;
  name: string;
  folder: Folder;
  shards: Shard[];
  /** Whether one shard of a larger set was opened alone, so that `shards` and `tensors` hold only its part. */
  isLooseShard: boolean;
  /** The rest of that set, where its manifest, index or numbering names them. */
  notGiven?: string[];
  /** The tensors whose bytes are all present. */
  tensors: Map<string, StoredTensor>;
  findings: Finding[];
}

export interface SafetensorsArtifact extends ArtifactBase {
  format: 'safetensors';
  /** config.json. Null where it is absent or damaged. */
  config: Record<string, unknown> | null;
  indexFile: string | null;
  /** Whether MLX wrote it. */
  isMlx?: boolean;
}

/** 64-bit integers are rounded to the nearest number. */
export type GgufValue = number | boolean | string | GgufValue[];

export interface GgufArtifact extends ArtifactBase {
  format: 'gguf';
  /** The first file's. Empty where its header is damaged. */
  metadata: Map<string, GgufValue>;
}

export interface RdrrShard extends Shard {
  /** As the manifest gives it. */
  size: number;
  /** Lower-case hex, under the manifest's `hashAlgorithm`. */
  hash: string | null;
}

export interface RdrrArtifact extends ArtifactBase {
  format: 'rdrr';
  /** manifest.json. Null where it is absent or damaged. */
  manifest: Record<string, unknown> | null;
  shards: RdrrShard[];
}

export type Artifact = SafetensorsArtifact | GgufArtifact | RdrrArtifact;

/** The size of the shards that are there. */
export function artifactBytes({ shards }: Artifact): number {
  return shards.reduce((sum, { source }) => sum + (source?.size ?? 0), 0);
}
