import { FaultlineError } from '../errors.ts';
import type { Network } from '../model/model.ts';
import { stagesOf, type ModelSpec } from '../model/spec.ts';
import type { Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import type { Encoding } from './commands.ts';
import type { GreedyDecodeRequest, GreedyDecodeResult } from './engine-types.ts';
import { ForwardPass, type EngineState } from './forward-pass.ts';
import { sample, tokenMarks } from './operations.ts';
import { carriesState } from './recurrent.ts';

/** Why each of a graph's decode steps is read back before the next is sent. Null where they can be batched. */
export function whyUnbatched(spec: ModelSpec): string | null {
  if (carriesState(spec)) return "a step past a stop token could not be taken back out of this model's state";
  const hasExperts = stagesOf(spec.stages, 'experts').length > 0;
  return hasExperts ? "each router's choice is read back, so that only the chosen experts are loaded" : null;
}

/**
 * Decodes greedily without the host between steps: each step's token stays on the GPU as the next one's input.
 * The last of `request.tokens` is fed first. Steps past a stop token leave keys in the cache, which are overwritten.
 */
export async function runDecodeLoop(
  state: EngineState,
  network: Network,
  request: GreedyDecodeRequest,
  task: Task,
): Promise<GreedyDecodeResult> {
  const { commands, pipelines, caches } = state;
  const { maxTokens, stopTokens, recorder } = request;
  const { batchSize, readbackInterval } = whyUnbatched(network.spec) ? { batchSize: 1, readbackInterval: 1 } : request;
  const { vocabSize } = network.spec;
  const usesFlags = request.stopCheckMode === 'per-token' && readbackInterval <= 1;
  const site = { commands, pipelines, layer: null, roundToF16: false };
  const counts = { submits: 0, readbacks: 0, steps: 0 };
  const tokens: number[] = [];
  let stopped = false;

  // Steps that ran past the stop token are read back like the others, and dropped here.
  const keptRows: Recorder | undefined = recorder && {
    wants: (name) => recorder.wants(name),
    record(name, values, width) {
      if (!stopped) recorder.record(name, values, width);
    },
  };

  function receive(data: ArrayBuffer): void {
    if (stopped) return;
    const [token, flag] = new Uint32Array(data);
    if (token >= vocabSize) {
      throw new FaultlineError(
        'kernel-failed',
        `The sample kernel chose token ${token} of a ${vocabSize}-token vocabulary.`,
      );
    }
    tokens.push(token);
    stopped = usesFlags ? flag === 1 : stopTokens.includes(token);
  }

  /** Encodes the steps up to one readback of tokens. */
  function* encodeRound(sequence: number[], count: number): Encoding {
    const marks = commands.upload(tokenMarks(vocabSize, sequence, stopTokens));
    let input: number[] | GPUBuffer = sequence.slice(-1);
    for (let step = 0; step < count; step++) {
      const firstToken = sequence.length - 1 + step;
      const pass: ForwardPass = new ForwardPass(state, {
        network,
        phase: 'decode',
        tokens: input,
        firstToken,
        recorder: keptRows,
      });
      for (const encode of pass.parts) yield* encode();
      input = sample(site, yield* pass.head(), marks, request.repetitionPenalty);
      // The token, and then its stop flag.
      commands.read(input, (usesFlags ? 2 : 1) * Uint32Array.BYTES_PER_ELEMENT, receive);
      commands.buffers.reclaim('storage', [input]);
      if ((step + 1) % batchSize === 0) commands.submit();
    }
  }

  while (!stopped && tokens.length < maxTokens) {
    advance(task, { label: 'Decoding', done: tokens.length, total: maxTokens, unit: 'items' });
    const sequence = [...request.tokens, ...tokens];
    const count = Math.min(batchSize * readbackInterval, maxTokens - tokens.length);
    await caches.reserve(sequence.length - 1 + count, sequence.length - 1);
    const before = { ...commands.counts };
    await commands.runInSteps(encodeRound(sequence, count));
    commands.buffers.reclaim('storage');
    commands.buffers.reclaim('upload');
    counts.submits += commands.counts.submits - before.submits;
    counts.readbacks += commands.counts.readbacks - before.readbacks;
    counts.steps += count;
  }
  return {
    tokens,
    stopped,
    submits: counts.submits,
    readbacks: counts.readbacks,
    discardedTokens: counts.steps - tokens.length,
    batchSize,
    readbackInterval,
    stopCheckMode: usesFlags ? 'per-token' : 'batch',
  };
}
