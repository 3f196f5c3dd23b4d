import { FaultlineError } from '../errors.ts';
import type { Network } from '../model/model.ts';
import type { Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import type { GreedyDecodeRequest, GreedyDecodeResult } from './engine-types.ts';
import { ForwardPass, type EngineState } from './forward-pass.ts';
import { sample, tokenMarks } from './operations.ts';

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
  const { maxTokens, batchSize, readbackInterval, stopTokens, recorder } = request;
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

  /** Encodes the steps up to one readback. */
  function encodeRound(sequence: number[], count: number): void {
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
      for (const encode of pass.parts) encode();
      input = sample(site, pass.head(), marks, request.repetitionPenalty);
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
    const submitsBefore = commands.counts.submits;
    await commands.run(() => encodeRound(sequence, count));
    commands.buffers.reclaim('storage');
    commands.buffers.reclaim('upload');
    counts.submits += commands.counts.submits - submitsBefore;
    counts.readbacks++;
    counts.steps += count;
  }
  return {
    tokens,
    stopped,
    submits: counts.submits,
    readbacks: counts.readbacks,
    discardedTokens: counts.steps - tokens.length,
    stopCheckMode: usesFlags ? 'per-token' : 'batch',
  };
}
