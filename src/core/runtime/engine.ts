import { FaultlineError } from '../errors.ts';
import type { Phase } from '../model/model.ts';
import type { ModelSpec } from '../model/spec.ts';

/** Receives steps' outputs as a forward pass makes them. */
export interface Recorder {
  /** `name` is a step's name in a trace. An engine reads back only what is wanted. */
  wants(name: string): boolean;
  /** The most rows of logits that are wanted of one pass, which are its last. Default: all. */
  readonly logitRows?: number;
  /** `values` is [the step's next rows, width], and is the recorder's to keep. A long pass gives them in chunks. */
  record(name: string, values: Float32Array, width: number): void;
  /** An engine on a GPU waits for this between layers, so that a recorder can pass on what it holds. */
  drain?(): Promise<void>;
}

/** One sequence on one forward-pass implementation, with its KV cache. */
export interface Engine {
  /** For a trace's `runtime`: "faultline cpu", "faultline webgpu (SwiftShader)". */
  readonly runtime: string;
  /** Appends `tokens` to the sequence, and returns the logits of the last one, [vocabSize]. */
  forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array>;
  /** What the user should know of the run since `reset`, for a trace's `notes`. */
  notes?(): string[];
  /** Empties the KV cache. */
  reset(): void;
  dispose(): void;
}

/** For how many of a pass's last tokens the logits are computed. */
export function logitRowsFor(recorder: Recorder | undefined, tokenCount: number): number {
  return recorder?.wants('logits') ? Math.min(recorder.logitRows ?? tokenCount, tokenCount) : 1;
}

/** Refuses tokens that the model has no row or no position for. `cached` is how many came before them. */
export function requireRunnable(spec: ModelSpec, tokens: readonly number[], cached: number): void {
  if (tokens.length === 0) throw new FaultlineError('bad-prompt', 'The prompt has no tokens. Give some text.');
  const unknown = tokens.find((token) => !Number.isInteger(token) || token < 0 || token >= spec.vocabSize);
  if (unknown !== undefined) {
    const message = `Token ${unknown} is outside the model's vocabulary of ${spec.vocabSize}. Is this the model's own tokenizer?`;
    throw new FaultlineError('bad-prompt', message, { token: unknown });
  }
  requirePositions(spec, cached + tokens.length);
}

export function requirePositions({ maxPositions }: ModelSpec, tokenCount: number): void {
  if (tokenCount <= maxPositions) return;
  const message = `${tokenCount} tokens do not fit the model's ${maxPositions} positions. Shorten the prompt.`;
  throw new FaultlineError('prompt-too-long', message);
}
