import type { RuntimeConfig } from '../../config/runtime-schema.ts';
import type { GpuEngine } from '../../gpu/engine-types.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { encodePrompt, type Prompt } from '../../model/tokenizer/prompt.ts';
import type { Recorder } from '../../runtime/engine.ts';
import { createSampler, isGreedy, type Sampler } from '../../runtime/sampling.ts';
import { advance, type Task } from '../../task.ts';
import type { DecodeLoopReport, Generation } from '../surface.ts';

const DEFAULT_PROMPT = 'Ada has a green owl. On day 12 they met Kai at the bridge. The owl was';

/** A loaded model, and what to run on it. */
export interface InferenceSession {
  engine: GpuEngine;
  model: Model;
  tokenizer: Tokenizer;
  inference: RuntimeConfig['inference'];
}

export interface EncodedPrompt extends Prompt {
  tokens: number[];
}

export function configuredPrompt({
  tokenizer,
  inference,
}: Pick<InferenceSession, 'tokenizer' | 'inference'>): EncodedPrompt {
  const content = inference.prompt ?? DEFAULT_PROMPT;
  const messages = [{ role: 'user', content }];
  const prompt = inference.chat ? { text: tokenizer.renderChat(messages), messages } : { text: content };
  return { ...prompt, tokens: encodePrompt(tokenizer, prompt) };
}

/** Runs the prompt from an empty KV cache, and times each part. */
export async function generate(
  session: InferenceSession,
  recorder: Recorder | undefined,
  task: Task,
): Promise<Generation> {
  const { engine, model, tokenizer, inference } = session;
  engine.reset();
  const started = performance.now();
  const prompt = configuredPrompt(session).tokens;
  const sample = createSampler(inference.sampling);
  const prefillStarted = performance.now();
  const firstLogits = await engine.forward(prompt, 'prefill', recorder);
  const prefillMs = performance.now() - prefillStarted;
  const sequence = [...prompt, sample(firstLogits, prompt)];
  const firstTokenMs = performance.now() - started;

  // The last sampled token is never fed, so it needs no position.
  const maxTokens = Math.min(inference.generation.maxTokens, model.spec.maxPositions - prompt.length + 1);
  const decoding = { sequence, steps: endsInStop(sequence, model) ? 0 : maxTokens - 1, recorder };
  const decodeStarted = performance.now();
  const decodeLoop =
    isGreedy(inference.sampling) && decoding.steps > 0
      ? await decodeOnGpu(session, decoding, task)
      : await decodeStepwise(session, decoding, sample, task);
  const decodeMs = performance.now() - decodeStarted;

  const tokens = sequence.slice(prompt.length);
  const stopReason = endsInStop(tokens, model) ? 'eos' : 'length';
  const text = textAfter(prompt, stopReason === 'eos' ? tokens.slice(0, -1) : tokens, tokenizer);
  const { gpuMs } = engine.stats();
  return { tokens, text, stopReason, firstLogits, firstTokenMs, prefillMs, decodeMs, gpuMs, decodeLoop };
}

/** Up to `steps` tokens are appended to `sequence`, whose last token has been sampled but not fed. */
interface Decoding {
  sequence: number[];
  steps: number;
  recorder: Recorder | undefined;
}

async function decodeOnGpu(session: InferenceSession, decoding: Decoding, task: Task): Promise<DecodeLoopReport> {
  const { engine, model, inference } = session;
  const { sequence, steps, recorder } = decoding;
  const settings = inference.session.decodeLoop;
  const { repetitionPenalty } = inference.sampling;
  const stopTokens = model.spec.eosTokenIds;
  const { tokens, ...result } = await engine.decodeGreedy(
    { ...settings, tokens: [...sequence], maxTokens: steps, repetitionPenalty, stopTokens, recorder },
    task,
  );
  for (const token of tokens) sequence.push(token);
  const { batchSize, stopCheckMode, readbackInterval, submits, readbacks, discardedTokens } = result;
  return { batchSize, stopCheckMode, readbackInterval, submits, readbacks, discardedTokens };
}

/** Random sampling runs on the CPU, so that a seed gives the same tokens on every adapter. Each step is read back. */
async function decodeStepwise(
  { engine, model }: InferenceSession,
  { sequence, steps, recorder }: Decoding,
  sample: Sampler,
  task: Task,
): Promise<DecodeLoopReport> {
  const before = engine.stats();
  for (let step = 0; step < steps && !endsInStop(sequence, model); step++) {
    advance(task, { label: `Running ${model.name}: decode`, done: step, total: steps });
    sequence.push(sample(await engine.forward(sequence.slice(-1), 'decode', recorder), sequence));
  }
  const after = engine.stats();
  const counts = { submits: after.submits - before.submits, readbacks: after.readbacks - before.readbacks };
  return { batchSize: 1, readbackInterval: 1, stopCheckMode: 'batch', ...counts, discardedTokens: 0 };
}

function endsInStop(tokens: readonly number[], model: Model): boolean {
  return model.spec.eosTokenIds.includes(tokens[tokens.length - 1]);
}

/** Decoded with the prompt before it, since some tokenizers drop the space that starts a text. */
function textAfter(prompt: number[], tokens: number[], tokenizer: Tokenizer): string {
  const [start, whole] = [tokenizer.decode(prompt), tokenizer.decode([...prompt, ...tokens])];
  return whole.startsWith(start) ? whole.slice(start.length) : tokenizer.decode(tokens);
}
