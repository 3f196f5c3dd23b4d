import { BUDGET, rowsWithin } from '../memory-budget.ts';
import type { ChatMessage, Model } from '../model/model.ts';
import { advance, type Task } from '../task.ts';
import { isBoundary, parseStepName } from '../trace/boundaries.ts';
import { joinRecordings, atTokens } from '../trace/rows.ts';
import { Shelf } from '../trace/shelf.ts';
import {
  consecutiveRows,
  denseRecording,
  type DenseRecording,
  type Recording,
  type SamplingSettings,
  type Trace,
} from '../trace/trace.ts';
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
  /** Whether to compute the logits of only the last tokens, as many as their budget allows. */
  isForDiagnosis?: boolean;
}

/** Takes some rows of a run's steps off a recorder that has nowhere to put them. Each step's rows count from 0. */
export type PartSender = (part: Map<string, Recording>) => Promise<void>;

/** Keeps each wanted step's rows across forward calls. */
export class TraceRecorder implements Recorder {
  readonly wants: (name: string) => boolean;
  readonly logitRows: number | undefined;
  /** Every step so far, in the order they ran. */
  readonly order = new Set<string>();
  readonly #send: PartSender | undefined;
  readonly #chunks = new Map<string, DenseRecording[]>();
  readonly #shelf = new Shelf();
  #unsentBytes = 0;

  constructor(wants = isBoundaryName, { logitRows, send }: { logitRows?: number; send?: PartSender } = {}) {
    this.wants = wants;
    this.logitRows = logitRows;
    this.#send = send;
  }

  record(name: string, values: Float32Array, width: number): void {
    const chunks = this.#chunks.get(name) ?? [];
    const firstRow = (chunks.at(-1)?.rows.at(-1) ?? -1) + 1;
    chunks.push(this.#shelf.put(denseRecording(values, width, firstRow)));
    this.#chunks.set(name, chunks);
    this.order.add(name);
    this.#unsentBytes += values.byteLength;
  }

  async drain(): Promise<void> {
    if (!this.#send || this.#unsentBytes < BUDGET.chunk) return;
    await this.#send(this.recordings());
    this.#chunks.clear();
    this.#unsentBytes = 0;
  }

  /** Of what has not been sent. */
  recordings(): Map<string, DenseRecording> {
    return new Map([...this.#chunks].map(([name, chunks]) => [name, joinRecordings(chunks)]));
  }
}

/** A run's steps, from their parts in order. The last row of each is the last token's. */
export function joinRun(parts: readonly ReadonlyMap<string, Recording>[], tokenCount: number): Map<string, Recording> {
  const byName = Map.groupBy(
    parts.flatMap((part) => [...part]),
    ([name]) => name,
  );
  return new Map(
    [...byName].map(([name, named]) => {
      const joined = joinRecordings(named.map(([, recording]) => recording as DenseRecording));
      const { length } = joined.rows;
      return [name, atTokens(joined, consecutiveRows(tokenCount - length, length))];
    }),
  );
}

/** How many rows of logits a diagnosis replays. */
export function mostLogitRows(vocabSize: number): number {
  return rowsWithin(BUDGET.logits, vocabSize);
}

function isBoundaryName(name: string): boolean {
  const parsed = parseStepName(name);
  return parsed !== null && isBoundary(parsed.step);
}

/** Tells by its name whether a step is recorded. */
export function recordsStep({ finerSteps = [] }: Pick<CaptureRequest, 'finerSteps'>): (name: string) => boolean {
  return (name) => isBoundaryName(name) || finerSteps.some((step) => name.endsWith(`.${step}`));
}

/** Prefills the prompt, then decodes through the KV cache, recording every boundary. What goes to `send` is not in the trace. */
export async function captureTrace(
  engine: Engine,
  model: Model,
  request: CaptureRequest,
  task: Task = {},
  send?: PartSender,
): Promise<Trace> {
  const { prompt, messages, decodeSteps, sampling, continuation } = request;
  const tokens = (await model.tokenizer()).encode(prompt, { addSpecialTokens: !messages });
  const promptTokens = tokens.length;
  const sample = createSampler(sampling);
  const isStop = (token: number): boolean => model.spec.eosTokenIds.includes(token);
  const steps = Math.min(continuation?.length ?? decodeSteps, model.spec.maxPositions - promptTokens);
  const logitRows = request.isForDiagnosis
    ? Math.max(1, (mostLogitRows(model.spec.vocabSize) >> 1) - steps)
    : undefined;
  const recorder = new TraceRecorder(recordsStep(request), { logitRows, send });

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
  return {
    tokens,
    recordings: joinRun([recorder.recordings()], tokens.length),
    metadata: { ...metadata, order: [...recorder.order], ...(notes.length > 0 && { notes }) },
  };
}
