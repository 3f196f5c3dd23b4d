import { whyUnbatched } from '../../gpu/decode-loop.ts';
import type { Gpu } from '../../gpu/device.ts';
import { createGpuEngine } from '../../gpu/gpu-engine.ts';
import type { Model } from '../../model/model.ts';
import { applyModelPatch } from '../../model/patch/apply-patch.ts';
import { requireRunnable } from '../../runtime/engine.ts';
import { isGreedy } from '../../runtime/sampling.ts';
import { TraceRecorder } from '../../runtime/trace-recorder.ts';
import { advance, type Task } from '../../task.ts';
import type { Recording, Trace } from '../../trace/trace.ts';
import type { CacheReport, Generation, InferenceJob, InferenceOutcome } from '../surface.ts';
import { configuredPrompt, generate, type EncodedPrompt, type InferenceSession } from './generate.ts';
import { Observer } from './observer.ts';

/** How a surface turns what it is sent into a model. */
export type OpenFiles<Files> = (files: Files, task: Task) => Promise<{ model: Model; cache: CacheReport | null }>;

/** Loads the model and runs the job. Every surface runs this same code. */
export async function runInference<Files>(
  { device, deviceInfo }: Gpu,
  job: InferenceJob<Files>,
  open: OpenFiles<Files>,
  task: Task,
): Promise<InferenceOutcome> {
  const { inference, kernels } = job.config;
  const loadStarted = performance.now();
  const { model: stored, cache } = await open(job.model, task);
  const openDonor = async (name: string): Promise<Model> => (await open(job.donors.get(name) as Files, task)).model;
  const model = await applyModelPatch(stored, job.config.model, openDonor);
  const tokenizer = await model.tokenizer();
  const prompt = configuredPrompt({ tokenizer, inference });
  requireRunnable(model.spec, prompt.tokens, 0);
  const engine = await createGpuEngine(device, model, { kernels, timestamps: true }, task);
  const modelLoadMs = performance.now() - loadStarted;

  try {
    const session = { engine, model, tokenizer, inference };
    const observer = new Observer(session, job.config.shared.debug, prompt.tokens.length);
    const generations = await repeat(session, job, observer, task);
    const stats = engine.stats();
    const notes = engine.notes();
    const { events, probes, recordings, warnings } = observer.finish(generations[0]);
    return {
      deviceInfo,
      modelLoadMs,
      cache,
      generations,
      stats,
      events,
      probes,
      prompt: prompt.text,
      promptTokens: prompt.tokens,
      trace: recordings.size > 0 ? toTrace(session, prompt, generations[0], recordings) : null,
      evidence: job.evidence === 'none' ? null : await gatherEvidence(session, prompt, job.evidence, task),
      warnings: [...warnings, ...notes, ...runWarnings(session, generations[0])],
    };
  } finally {
    engine.dispose();
  }
}

/** The observer sees the first run that is kept. */
async function repeat(
  session: InferenceSession,
  { warmupRuns, runs }: InferenceJob<unknown>,
  observer: Observer,
  task: Task,
): Promise<Generation[]> {
  const generations: Generation[] = [];
  const total = warmupRuns + runs;
  for (let run = 0; run < total; run++) {
    const label = `${run < warmupRuns ? 'Warming up' : 'Running'} ${session.model.name}`;
    advance(task, total > 1 ? { label, done: run, total } : { label });
    // Across several runs, the count of runs says more than each one's tokens.
    const runTask = total > 1 ? { signal: task.signal } : task;
    generations.push(await generate(session, run === warmupRuns ? observer : undefined, runTask));
  }
  return generations.slice(warmupRuns);
}

async function gatherEvidence(
  session: InferenceSession,
  prompt: EncodedPrompt,
  kind: 'generation' | 'both',
  task: Task,
): Promise<InferenceOutcome['evidence']> {
  advance(task, { label: 'Recording every boundary' });
  const recorder = new TraceRecorder();
  const generation = await generate(session, recorder, task);
  const trace = toTrace(session, prompt, generation, recorder.recordings());
  if (kind === 'generation' || generation.tokens.length === 1) return { generation, trace, prefillTrace: null };

  advance(task, { label: 'Running the same tokens as one prefill' });
  const prefillRecorder = new TraceRecorder();
  session.engine.reset();
  await session.engine.forward(trace.tokens, 'prefill', prefillRecorder);
  const { runtime, precision, kvPrecision } = trace.metadata;
  const metadata = { runtime, precision, kvPrecision };
  return {
    generation,
    trace,
    prefillTrace: { tokens: trace.tokens, recordings: prefillRecorder.recordings(), metadata },
  };
}

/** The trace ends where its recordings do, which may be before the generation did. */
function toTrace(
  { engine, model, inference }: InferenceSession,
  prompt: EncodedPrompt,
  generation: Generation,
  recordings: Map<string, Recording>,
): Trace & { tokens: number[] } {
  const sequence = [...prompt.tokens, ...generation.tokens];
  const rows = Math.max(...[...recordings.values()].map((recording) => recording.rows.length));
  const metadata = {
    runtime: engine.runtime,
    prompt: prompt.text,
    messages: prompt.messages,
    promptTokens: prompt.tokens.length,
    precision: model.spec.precision.activations,
    kvPrecision: model.spec.precision.kvCache,
    sampling: inference.sampling,
    nextToken: sequence[rows],
    stopReason: rows === sequence.length - 1 ? generation.stopReason : ('length' as const),
  };
  return { tokens: sequence.slice(0, rows), recordings, metadata };
}

function runWarnings({ model, inference }: InferenceSession, generation: Generation): string[] {
  const { batchSize, readbackInterval } = inference.session.decodeLoop;
  const warnings: string[] = [];
  const bySampling = isGreedy(inference.sampling)
    ? null
    : 'random sampling reads every token back. Set temperature to 0';
  const unbatched = whyUnbatched(model.spec) ?? bySampling;
  if (unbatched && batchSize * readbackInterval > 1) warnings.push(`The decode loop was not batched: ${unbatched}.`);
  if (generation.stopReason === 'length' && generation.tokens.length < inference.generation.maxTokens) {
    warnings.push(`Generation ended early, at the model's ${model.spec.maxPositions} positions.`);
  }
  if (!generation.firstLogits.every(Number.isFinite)) {
    warnings.push('The logits hold NaN or infinity. The profile profiles/verbose-trace shows where they start.');
  }
  return warnings;
}
