import { BUDGET, rowsWithin } from '../memory-budget.ts';
import type { ChatMessage, Model } from '../model/model.ts';
import { advance, type Task } from '../task.ts';
import type { SamplingSettings, Trace } from '../trace/trace.ts';
import type { Engine } from './engine.ts';
import { createSampler } from './sampling.ts';
import { joinRun, recordsStep, TraceRecorder, type PartSender } from './trace-recorder.ts';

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

/** How many rows of logits a diagnosis replays. */
export function mostLogitRows(vocabSize: number): number {
  return rowsWithin(BUDGET.logits, vocabSize);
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
