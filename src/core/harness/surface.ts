import type { KernelsConfig } from '../config/kernels.ts';
import type { CacheMode } from '../config/request.ts';
import type { DecodeLoopConfig, RuntimeConfig, TraceCategory } from '../config/runtime-schema.ts';
import type { SharedLocation } from '../formats/remote-folder.ts';
import type { KernelChecks } from '../gpu/checks/run-checks.ts';
import type { DeviceInfo } from '../gpu/device.ts';
import type { GpuStats } from '../gpu/engine-types.ts';
import type { Task } from '../task.ts';
import type { Trace } from '../trace/trace.ts';

/** A place with a WebGPU adapter. `Files` is how a model reaches it. Arguments and results are plain data. */
export interface Runner<Files> {
  runInference(job: InferenceJob<Files>, task: Task): Promise<InferenceOutcome>;
  checkKernels(kernels: KernelsConfig, task: Task): Promise<KernelChecks>;
}

export interface InferenceJob<Files> {
  model: Files;
  /** The models that the patch takes weights or a tokenizer from, by the name that it gives them. */
  donors: Map<string, Files>;
  config: RuntimeConfig;
  /** Generations to throw away, then generations to keep. The model is loaded once for all. */
  warmupRuns: number;
  runs: number;
  /** `generation`: one more, with every boundary recorded. `both`: then the same tokens again, as one prefill. */
  evidence: 'none' | 'generation' | 'both';
}

/** A model as a page gets it: served by the host, with its weight files cached in OPFS unless `cache` is null. */
export interface ServedModel {
  location: SharedLocation;
  cache: { mode: CacheMode; files: FileContents[] } | null;
}

/** A file's contents as the SHA-256 of each `chunkBytes` of it, in hex. */
export interface FileContents {
  name: string;
  size: number;
  chunkBytes: number;
  chunks: string[];
}

export interface CacheReport {
  /** What happened. `cold`: every weight byte was fetched. `warm`: none was. `partial`: some were. */
  state: 'cold' | 'warm' | 'partial';
  fetchedBytes: number;
  reusedBytes: number;
  wipedBytes: number;
  /** Bytes that the browser had no room for. They were read from the host, and will be again. */
  unstoredBytes: number;
}

export interface InferenceOutcome {
  deviceInfo: DeviceInfo;
  modelLoadMs: number;
  /** Null where the model was not read through OPFS. */
  cache: CacheReport | null;
  /** The text given to the tokenizer, after any chat template. */
  prompt: string;
  promptTokens: number[];
  generations: Generation[];
  /** The engine after the last of `generations`. */
  stats: GpuStats;
  events: TraceEvent[];
  probes: ProbeReading[];
  /** The steps that the trace categories name, where tracing is on. */
  trace: Trace | null;
  evidence: { generation: Generation; trace: Trace; prefillTrace: Trace | null } | null;
  warnings: string[];
}

/** One prompt and its answer. Times are in milliseconds. */
export interface Generation {
  /** The sampled tokens, ending with the stop token if one came. */
  tokens: number[];
  /** Without the stop token. */
  text: string;
  stopReason: 'eos' | 'length';
  /** What the first token was sampled from, [vocabSize]. */
  firstLogits: Float32Array;
  /** Tokenizing, prefill and sampling. */
  firstTokenMs: number;
  prefillMs: number;
  decodeMs: number;
  gpuMs: GpuStats['gpuMs'];
  decodeLoop: DecodeLoopReport;
}

/** The settings that took effect, and what they caused. */
export interface DecodeLoopReport extends DecodeLoopConfig {
  submits: number;
  readbacks: number;
  /** Tokens computed past the stop token, and thrown away. */
  discardedTokens: number;
}

/** Over the finite values; the others are counted. */
export interface TensorStats {
  min: number | null;
  max: number | null;
  mean: number | null;
  rms: number | null;
  nan: number;
  infinite: number;
}

export interface TraceEvent {
  category: Exclude<TraceCategory, 'all'>;
  /** 0 is the prompt, and n the nth decode step. Null for an event of the whole run. */
  step: number | null;
  layer: number | null;
  /** A step's name in a trace, or what else the event is about. */
  name: string;
  /** The event in one line. */
  message: string;
  /** [tokens, width] */
  shape?: [number, number];
  stats?: TensorStats;
  /** For `sample`: the chosen token, and the likeliest ones by their raw logits. */
  token?: number;
  top?: { token: number; text: string; logit: number }[];
}

/** One row of one step. */
export interface ProbeReading {
  id: string;
  stage: string;
  /** Its name in a trace: `layers.0.v`. */
  name: string;
  layer: number | null;
  /** The token's index in the sequence. */
  token: number;
  dims: number[];
  /** One for each of `dims`. JSON has no NaN or infinity, so those are spelt out. */
  values: (number | 'NaN' | 'Infinity' | '-Infinity')[];
  stats: TensorStats | null;
}
