import type { RuntimeConfig } from '../../config/runtime-schema.ts';
import type { Recorder } from '../../runtime/engine.ts';
import { TraceRecorder } from '../../runtime/trace-recorder.ts';
import { denseRecording, type DenseRecording, type Recording } from '../../trace/trace.ts';
import type { Generation, ProbeReading, TraceEvent } from '../surface.ts';
import type { InferenceSession } from './generate.ts';
import { probeSites, readProbe, type ProbeSite } from './probes.ts';
import { isTraced, kernelEvents, loaderEvents, siteEvent, traceSites, type TraceSite } from './trace-events.ts';

type DebugConfig = RuntimeConfig['shared']['debug'];

export interface ObservedRun {
  events: TraceEvent[];
  probes: ProbeReading[];
  /** The traced steps, each from token 0 to the last traced decode step. */
  recordings: Map<string, Recording>;
  warnings: string[];
}

/** Records the rows that a config's trace and probes need, and no more. They are summed up only after the run. */
export class Observer implements Recorder {
  readonly #session: InferenceSession;
  readonly #config: DebugConfig;
  readonly #promptLength: number;
  readonly #traceSites: TraceSite[];
  readonly #probeSites: ProbeSite[];
  /** By step name: how many more rows are needed. */
  readonly #rowsNeeded = new Map<string, number>();
  readonly #recorder = new TraceRecorder();

  constructor(session: InferenceSession, config: DebugConfig, promptLength: number) {
    this.#session = session;
    this.#config = config;
    this.#promptLength = promptLength;
    this.#traceSites = traceSites(config.trace, session.model);
    this.#probeSites = config.probes.flatMap((probe) => probeSites(probe, session.model.spec, promptLength));

    const tracedRows = promptLength + (config.trace.maxDecodeSteps ?? Infinity);
    for (const { name } of this.#traceSites) this.#rowsNeeded.set(name, tracedRows);
    for (const { name, tokens } of this.#probeSites) {
      const lastToken = tokens.reduce((last, token) => Math.max(last, token), 0);
      this.#rowsNeeded.set(name, Math.max(this.#rowsNeeded.get(name) ?? 0, lastToken + 1));
    }
  }

  wants(name: string): boolean {
    return (this.#rowsNeeded.get(name) ?? 0) > 0;
  }

  record(name: string, values: Float32Array, width: number): void {
    this.#rowsNeeded.set(name, (this.#rowsNeeded.get(name) ?? 0) - values.length / width);
    this.#recorder.record(name, values, width);
  }

  finish({ tokens }: Generation): ObservedRun {
    const { model, engine, tokenizer } = this.#session;
    const { trace } = this.#config;
    const promptLength = this.#promptLength;
    const recorded = this.#recorder.recordings() as Map<string, DenseRecording>;
    const tracedTokens = tokens.slice(0, (trace.maxDecodeSteps ?? Infinity) + 1);
    const tracedRows = promptLength + tracedTokens.length - 1;
    const traced = this.#traceSites.flatMap((site) => {
      const recording = recorded.get(site.name);
      return recording ? [{ site, recording: firstRows(recording, tracedRows) }] : [];
    });
    const stepEvents = tracedTokens.flatMap((token, step) =>
      traced.map(({ site, recording }) => siteEvent(site, recording, { step, promptLength, token }, tokenizer)),
    );
    const read = this.#probeSites.map((site) => readProbe(site, recorded.get(site.name)));
    return {
      events: [
        ...(isTraced(trace, 'loader') ? loaderEvents(model, engine.stats()) : []),
        ...stepEvents,
        ...(isTraced(trace, 'kernels') ? kernelEvents(engine.stats()) : []),
      ],
      probes: read.flatMap(({ readings }) => readings),
      recordings: new Map(traced.map(({ site, recording }) => [site.name, recording])),
      warnings: [...new Set(read.flatMap(({ warnings }) => warnings))],
    };
  }
}

function firstRows({ values, width }: DenseRecording, count: number): DenseRecording {
  return denseRecording(values.length > count * width ? values.slice(0, count * width) : values, width);
}
