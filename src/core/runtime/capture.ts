import { joinRows } from '../compute/arrays.ts';
import type { ChatMessage, Model } from '../model/model.ts';
import { advance, type Task } from '../task.ts';
import { isBoundary, parseStepName } from '../trace/boundaries.ts';
import { denseRecording, type Recording, type SamplingSettings, type Trace } from '../trace/trace.ts';
import type { Engine, Recorder } from './engine.ts';
import { createSampler } from './sampling.ts';

/** What to run and record. Plain JSON. */
export interface CaptureRequest {
  /** The exact text for the tokenizer. */
  prompt: string;
  /** The chat that `prompt` was rendered from. Its template wrote any BOS, so the tokenizer adds none. */
  messages?: ChatMessage[];
  /** How many tokens to feed after the prompt, one a step. */
  decodeSteps: number;
  sampling: SamplingSettings;
  /** Fed in place of sampled tokens, so that two runs can be compared row by row. */
  continuation?: number[];
  /** Finer steps to record too, in every layer. */
  finerSteps?: string[];
}

/** Keeps each wanted step's rows across forward calls. */
export class TraceRecorder implements Recorder {
  readonly #parts = new Map<string, { width: number; chunks: Float32Array[] }>();
  readonly wants: (name: string) => boolean;

  constructor(wants: (name: string) => boolean = isBoundaryName) {
    this.wants = wants;
  }

  record(name: string, values: Float32Array, width: number): void {
    const part = this.#parts.get(name) ?? { width, chunks: [] };
    part.chunks.push(values);
    this.#parts.set(name, part);
  }

  recordings(): Map<string, Recording> {
    return new Map([...this.#parts].map(([name, part]) => [name, denseRecording(joinRows(part.chunks), part.width)]));
  }
}

function isBoundaryName(name: string): boolean {
  const parsed = parseStepName(name);
  return parsed !== null && isBoundary(parsed.step);
}

/** Prefills the prompt, then decodes through the KV cache, recording every boundary. */
export async function captureTrace(
  engine: Engine,
  model: Model,
  request: CaptureRequest,
  task: Task = {},
): Promise<Trace> {
  const { prompt, messages, decodeSteps, sampling, continuation, finerSteps = [] } = request;
  const tokens = (await model.tokenizer()).encode(prompt, { addSpecialTokens: !messages });
  const promptTokens = tokens.length;
  const sample = createSampler(sampling);
  const recorder = new TraceRecorder(
    (name) => isBoundaryName(name) || finerSteps.some((step) => name.endsWith(`.${step}`)),
  );
  const isStop = (token: number): boolean => model.spec.eosTokenIds.includes(token);
  const steps = Math.min(continuation?.length ?? decodeSteps, model.spec.maxPositions - promptTokens);

  advance(task, { label: `Running ${model.name}: prefill`, done: 0, total: steps + 1 });
  engine.reset();
  let nextToken = sample(await engine.forward(tokens, 'prefill', recorder), tokens);
  for (let step = 0; step < steps && (continuation || !isStop(nextToken)); step++) {
    advance(task, { label: `Running ${model.name}: decode`, done: step + 1, total: steps + 1 });
    tokens.push(continuation?.[step] ?? nextToken);
    nextToken = sample(await engine.forward(tokens.slice(-1), 'decode', recorder), tokens);
  }

  const { activations, kvCache } = model.spec.precision;
  const run = { runtime: engine.runtime, prompt, messages, promptTokens, precision: activations, kvPrecision: kvCache };
  const stopReason = isStop(nextToken) ? ('eos' as const) : ('length' as const);
  const metadata = continuation ? run : { ...run, sampling, nextToken, stopReason };
  const notes = engine.notes?.() ?? [];
  const recordings = recorder.recordings();
  return {
    tokens,
    recordings,
    metadata: { ...metadata, order: [...recordings.keys()], ...(notes.length > 0 && { notes }) },
  };
}
