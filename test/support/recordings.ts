import type { Engine } from '../../src/core/runtime/engine.ts';
import { TraceRecorder } from '../../src/core/runtime/trace-recorder.ts';
import type { Recording } from '../../src/core/trace/trace.ts';

/** Prefills `promptTokens` of the tokens and decodes the rest, recording every step. */
export async function recordRun(engine: Engine, tokens: number[], promptTokens: number) {
  const recorder = new TraceRecorder(() => true);
  engine.reset();
  await engine.forward(tokens.slice(0, promptTokens), 'prefill', recorder);
  for (const token of tokens.slice(promptTokens)) await engine.forward([token], 'decode', recorder);
  return recorder.recordings();
}

/** The largest relative error of any row of any tensor in `expected`. Infinite where NaNs or infinities differ. */
export function worstRow(actual: Map<string, Recording>, expected: Map<string, Recording>) {
  let worst = { error: 0, name: '', row: 0 };
  for (const [name, reference] of expected) {
    const recording = actual.get(name);
    if (
      recording?.kind !== 'dense' ||
      reference.kind !== 'dense' ||
      recording.values.length !== reference.values.length
    ) {
      return { error: Infinity, name, row: 0 };
    }
    for (let row = 0; row < reference.rows.length; row++) {
      let [difference, size] = [0, 0];
      for (let index = row * reference.width; index < (row + 1) * reference.width; index++) {
        const [value, truth] = [recording.values[index], reference.values[index]];
        if (!Number.isFinite(value) || !Number.isFinite(truth)) {
          if (!Object.is(value, truth)) return { error: Infinity, name, row };
          continue;
        }
        difference += (value - truth) ** 2;
        size += truth ** 2;
      }
      const error = difference === 0 ? 0 : Math.sqrt(difference / size);
      if (error > worst.error) worst = { error, name, row };
    }
  }
  return worst;
}

/** The largest relative error of any sampled recording's samples, against whole rows that begin at token 0. */
export function worstSampled(whole: Map<string, Recording>, sampled: Map<string, Recording>) {
  let worst = { error: 0, name: '' };
  for (const [name, recording] of sampled) {
    const truth = whole.get(name);
    if (recording.kind !== 'sampled' || truth?.kind !== 'dense' || truth.width !== recording.width)
      return { error: Infinity, name };
    const pairs = recording.samples.map(({ token, dim, value }) => [value, truth.values[token * truth.width + dim]]);
    const error =
      Math.hypot(...pairs.map(([value, right]) => value - right)) / Math.hypot(...pairs.map(([, right]) => right));
    if (!(error <= worst.error)) worst = { error: Number.isNaN(error) ? Infinity : error, name };
  }
  return worst;
}
