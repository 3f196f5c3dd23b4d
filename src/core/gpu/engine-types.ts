import type { KernelsConfig, KernelName, Variant } from '../config/kernels.ts';
import type { Phase } from '../model/model.ts';
import type { Engine, Recorder } from '../runtime/engine.ts';
import type { Task } from '../task.ts';

export interface GpuEngineOptions {
  kernels?: KernelsConfig;
  /** Whether to time the GPU's work with timestamp queries, where the device has them. */
  timestamps?: boolean;
  /** Whether to keep weights and buffers within the budgets of a diagnosis, at the cost of speed. */
  boundsMemory?: boolean;
}

export interface GpuEngine extends Engine {
  /** Decodes greedily with sampling on the GPU, so that several tokens share one submit and one readback. */
  decodeGreedy(request: GreedyDecodeRequest, task?: Task): Promise<GreedyDecodeResult>;
  /** Counts and times run from the last `reset`. */
  stats(): GpuStats;
  /** Names each replacement that has not run since the last `reset`. */
  notes(): string[];
}

export interface GreedyDecodeRequest {
  /** The whole sequence so far. Its last token has been sampled but not yet fed; all others have been. */
  tokens: readonly number[];
  /** The most tokens to sample. */
  maxTokens: number;
  repetitionPenalty: number;
  stopTokens: readonly number[];
  /** Tokens in one submit. */
  batchSize: number;
  /** Submits between readbacks. */
  readbackInterval: number;
  /** `batch`: the CPU looks for a stop token after a readback. `per-token`: the GPU flags it, if the interval is 1. */
  stopCheckMode: 'batch' | 'per-token';
  /** Gets one row for each token that is kept. */
  recorder?: Recorder;
}

export interface GreedyDecodeResult {
  /** The new tokens, ending with the stop token if one came. The last of them is not in the KV cache. */
  tokens: number[];
  stopped: boolean;
  submits: number;
  readbacks: number;
  /** Tokens computed past the stop token, and thrown away. */
  discardedTokens: number;
  /** The settings that took effect. See `whyUnbatched`. */
  batchSize: number;
  readbackInterval: number;
  stopCheckMode: 'batch' | 'per-token';
}

/** One compiled kernel that ran. */
export interface KernelUse {
  operation: KernelName;
  variant: Variant;
  /** The storage type of the weights, for operations that read packed ones. */
  dtype: string | null;
  /** Whether the user's WGSL ran in place of the built-in kernel. */
  replaced: boolean;
  dispatches: number;
}

/** Sizes are in bytes. */
export interface GpuMemoryStats {
  used: number;
  peak: number;
  weights: number;
  pool: { currentBytesAllocated: number; peakBytesAllocated: number; activeBuffers: number; hitRate: number };
  kvCache: { allocated: number; used: number; seqLen: number; maxSeqLen: number; kvDtype: 'f32' | 'f16' };
  /** Only in a mixture of experts. */
  experts?: ExpertStats;
}

export interface ExpertStats {
  /** How many are on the GPU, and their part of `weights`. */
  held: number;
  bytes: number;
  maxBytes: number;
  /** Since the model was loaded. An expert that was dropped and chosen again counts again. */
  uploads: number;
}

export interface GpuStats {
  kernels: KernelUse[];
  /** Matrices held as F32: their storage type has no kernel, or a patch or a transpose took them out of it. */
  widened: { name: string; from: string }[];
  /** Matrices above the binding limit. */
  split: { name: string; parts: number }[];
  maxBindingBytes: number;
  memory: GpuMemoryStats;
  /** Time on the GPU by timestamp queries. Null unless asked for and supported. */
  gpuMs: Record<Phase, number> | null;
  submits: number;
  readbacks: number;
}
