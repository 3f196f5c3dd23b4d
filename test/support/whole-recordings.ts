import { distanceBetween } from '../../src/core/diagnosis/judging/distance.ts';
import type { Model } from '../../src/core/model/model.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { isBoundary } from '../../src/core/trace/boundaries.ts';
import type { DenseRecording, Trace } from '../../src/core/trace/trace.ts';
import { recordRun } from './recordings.ts';

/** The boundaries that a trace lacks for some token, and how far the worst of its steps is from our own run. */
export async function againstOwnRun(model: Model, { tokens, recordings, metadata }: Trace) {
  const ours = await recordRun(createCpuEngine(model), tokens!, metadata.promptTokens!);
  const lacking = model.spec.stages.filter(
    ({ name, step }) => step && isBoundary(step) && recordings.get(name)?.rows.length !== tokens!.length,
  );
  const errors = [...recordings].map(([name, recording]) => ({
    name,
    error: distanceBetween(recording, ours.get(name) as DenseRecording) ?? Infinity,
  }));
  return {
    lacking: [...new Set(lacking.map(({ step }) => step))],
    worst: errors.reduce((worst, next) => (next.error > worst.error ? next : worst)),
  };
}
