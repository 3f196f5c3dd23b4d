import type { ArtifactFormat } from '../formats/artifact.ts';
import type { Finding } from '../formats/finding.ts';
import type { Task } from '../task.ts';
import type { HashAlgorithm } from './hashes.ts';

export interface CheckRequest {
  /** A folder, a file, a library ID, `hf:OWNER/NAME` or `demo`. */
  path: string;
  /** Where `path` is a loose shard: the paths of others to check with it, and of their manifest or index. For any model: checksum files. */
  moreShards?: string[];
  /** The model that it was converted from. */
  against?: string;
  /** A PEFT LoRA adapter, whose base is then `against`. */
  adapter?: string;
  /** A conversion report that is kept outside the artifact. */
  report?: string;
}

export interface CheckTask extends Task {
  /** Hears how far each shard has got, several times a second. */
  onShards?: (shards: ShardStatus[]) => void;
}

export interface CheckResult extends CheckEvidence {
  /** `inconclusive`: no damage was found, but something that was given could not be judged. */
  verdict: 'intact' | 'damaged' | 'inconclusive';
  /** The verdict in a few sentences, with what it does not cover. */
  summary: string;
  /** Only in a stored result whose lists were too long to keep whole: how long they were. */
  totals?: { tensors: number; compared: number; findings: number; errors: number };
}

/** All that a verdict is drawn from. */
export interface CheckEvidence {
  name: string;
  /** Absolute. */
  path: string;
  format: ArtifactFormat;
  /** Whether one shard of a larger set was checked alone. */
  isLooseShard: boolean;
  /** The rest of that set, where its manifest, index or numbering names them. */
  notGiven?: string[];
  /** Set where the file holds the tensors of a run, and no model. */
  isTrace?: boolean;
  /** Errors first. */
  findings: Finding[];
  conversion: ConversionStatus;
  shards: ShardStatus[];
  hashes: HashCheck[];
  /** Of files that are missing or plainly damaged, and so were not hashed. */
  unmetHashes?: Omit<HashCheck, 'matches' | 'actual'>[];
  /** How many tensors had a Merkle root, and were checked against it. */
  merkleRoots: number;
  tensors: TensorSummary[];
  /** What was not checked, and why. */
  skipped: string[];
  /** The source that it was compared with. */
  against: { name: string; path: string; adapter?: string } | null;
}

/** Null is unknown. */
export interface ConversionStatus {
  /** The converter ran to its end. */
  exited: boolean | null;
  /** The manifest, index or header is there and can be read. */
  manifest: boolean | null;
  /** Every shard is there and whole. */
  shards: boolean | null;
  /** A report is at hand, is valid, and describes this artifact. */
  report: boolean | null;
  complete: boolean | null;
}

/** False if any answer is, and otherwise unknown if any is. */
export function allHold(answers: readonly (boolean | null)[]): boolean | null {
  if (answers.includes(false)) return false;
  return answers.includes(null) ? null : true;
}

export interface ShardStatus {
  name: string;
  /** In bytes. */
  size: number;
  /** The share that has been read, from 0 to 1. */
  done: number;
  /**
   * `verified`: undamaged, and matches a hash. `sound`: nothing wrong was found, but there was no hash to compare.
   * `unchecked`: nothing in it could be judged.
   */
  state: 'waiting' | 'reading' | 'verified' | 'sound' | 'unchecked' | 'damaged' | 'missing';
}

export interface HashCheck {
  file: string;
  algorithm: HashAlgorithm;
  /** Where the expected hash came from. */
  origin: string;
  matches: boolean;
  /** In hex. Results that earlier releases stored have neither. */
  expected?: string;
  actual?: string;
}

export interface TensorSummary {
  name: string;
  dtype: string;
  shape: number[];
  /** The file that it begins in. */
  file: string | null;
  bytes: number;
  /** Null where its type cannot be decoded, or it has no finite value. */
  statistics: TensorStatistics | null;
  /** Against the source: the relative RMS error, and how much of it the storage type explains. */
  error?: number;
  allowance?: number;
  /** The type that `allowance` is for. Of packed codes it is not `dtype`, but such as "GPTQ int4 g128". */
  storage?: string;
}

/** Over the finite values. The first five come from every value, and the rest from a sample of up to 4,096. */
export interface TensorStatistics {
  min: number;
  max: number;
  mean: number;
  rms: number;
  nonFinite: number;
  /** The RMS of the values that are neither zero nor among the largest. */
  typical: number;
  /** The share of zeros, outside runs of zeros. */
  zeros: number;
  /** Equal bins from `from` to `to`. The outer two also hold what lies beyond. */
  histogram: { from: number; to: number; counts: number[] };
}
