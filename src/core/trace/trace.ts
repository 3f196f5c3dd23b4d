import type { ChatMessage } from '../model/model.ts';

export type Precision = 'f32' | 'f16' | 'bf16';

/**
 * How a runtime rounds the input of a matrix product. `int8` has a scale for each token, and `int8-tensor` one for all.
 * `ggml` rounds to the weights' float type, or for quantized weights to 8 bits in blocks.
 */
export const MATMUL_ROUNDINGS = ['none', 'int8', 'int8-tensor', 'fp8', 'ggml'] as const;
export type MatmulRounding = (typeof MATMUL_ROUNDINGS)[number];

export interface SamplingSettings {
  temperature: number;
  /** 0 keeps every token. */
  topK: number;
  topP: number;
  repetitionPenalty: number;
  /** Temperatures below this are greedy. */
  greedyThreshold: number;
  seed: number;
}

/** What one run of any runtime left behind. Plain data, so it can cross threads. */
export interface Trace {
  /** Every token fed to the model. Null where the runtime's dump has none. */
  tokens: number[] | null;
  /** By step name (see boundaries.ts), in Hugging Face order. Any of them may be absent. */
  recordings: Map<string, Recording>;
  metadata: TraceMetadata;
  /** By step: what is left of values that were computed, and that there was no room to keep. */
  dropped?: Map<string, Fingerprint>;
}

/** Enough of a recording to know it again. */
export interface Fingerprint {
  checksum: number;
  bytes: number;
}

/** `earlier` is that of the step's earlier rows, where they come in chunks. */
export type Fingerprinter = (recording: Recording, earlier?: Fingerprint) => Fingerprint;

export interface TraceMetadata {
  runtime?: string;
  /** The names of its tensors, in the order they were computed. */
  order?: string[];
  /** The text given to the tokenizer. */
  prompt?: string;
  /** Later tokens were sampled, and their rows come from decode steps. Absent: all are the prompt's. */
  promptTokens?: number;
  /** The position of the first token, where it is not 0, as behind left padding. */
  firstPosition?: number;
  /** What the runtime computed in, whatever the file stores. */
  precision?: Precision;
  /** The KV cache's type, where it is narrower than `precision`. */
  kvPrecision?: Precision;
  /** The KV cache's type, where it is quantized: Q8_0. */
  kvStorage?: string;
  matmulRounding?: MatmulRounding;
  /** The back end or provider that ran the products: Vulkan, CUDA, Metal. Absent: the CPU. */
  backend?: string;
  /** The arguments after `faultline` that recorded it: `capture`, the model's path, and flags. */
  command?: string[];
  /** Shows that `command` was given on this machine. */
  seal?: string;
  /** By step: what the runtime calls that tensor. */
  origins?: Record<string, string>;
  /** The settings that it claims to use. */
  sampling?: Partial<SamplingSettings>;
  /** The storage type it loaded: F16, Q4_K_M. */
  weights?: string;
  /** The chat that `prompt` was rendered from. */
  messages?: ChatMessage[];
  /** Sampled from the last row. */
  nextToken?: number;
  stopReason?: 'eos' | 'length';
  /** What the reader assumed or left out, for the user. */
  notes?: string[];
  /** What the file holds and the reader could not use. */
  setAside?: Gap[];
}

/** Something that keeps a run without an alarm from being a match. Both parts are whole sentences. */
export interface Gap {
  what: string;
  /** The one thing to give, so that the gap closes. */
  next: string;
}

export type Recording = DenseRecording | SampledRecording;

/** Whole rows of a [tokens, width] tensor. */
export interface DenseRecording {
  kind: 'dense';
  width: number;
  /** The token index of each row, ascending. */
  rows: number[];
  /** [rows.length, width] */
  values: Float32Array;
}

/** A few values of a [tokens, width] tensor, as a log prints them. */
export interface SampledRecording {
  kind: 'sampled';
  width: number;
  /** The token indexes that the runtime's whole tensor held, ascending. `summary` covers these rows. */
  rows: number[];
  samples: Sample[];
  /** Half the last printed digit: how far a sample may be from the runtime's value. */
  resolution: number;
  summary?: { sum?: number; min?: number; max?: number; mean?: number; std?: number };
}

export interface Sample {
  token: number;
  dim: number;
  value: number;
}

/** Consecutive rows, the first belonging to token `firstRow`. */
export function denseRecording(values: Float32Array, width: number, firstRow = 0): DenseRecording {
  return { kind: 'dense', width, rows: consecutiveRows(firstRow, values.length / width), values };
}

export function consecutiveRows(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, row) => first + row);
}

export function addNote({ metadata }: Trace, note: string): void {
  if (!metadata.notes?.includes(note)) metadata.notes = [...(metadata.notes ?? []), note];
}

export function setAside({ metadata }: Trace, gap: Gap): void {
  metadata.setAside = [...(metadata.setAside ?? []), gap];
}
