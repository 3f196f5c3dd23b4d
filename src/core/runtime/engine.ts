import type { Phase } from '../model/model.ts';

/** Receives steps' outputs as a forward pass makes them. */
export interface Recorder {
  /** `name` is a step's name in a trace. An engine reads back only what is wanted. */
  wants(name: string): boolean;
  /** `values` is [tokens of this call, width], and is the recorder's to keep. */
  record(name: string, values: Float32Array, width: number): void;
}

/** One sequence on one forward-pass implementation, with its KV cache. */
export interface Engine {
  /** For a trace's `runtime`: "faultline cpu", "faultline webgpu (SwiftShader)". */
  readonly runtime: string;
  /** Appends `tokens` to the sequence, and returns the logits of the last one, [vocabSize]. */
  forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array>;
  /** Empties the KV cache. */
  reset(): void;
  dispose(): void;
}
