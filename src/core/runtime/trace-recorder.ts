import { BUDGET } from '../memory-budget.ts';
import { isBoundary, parseStepName } from '../trace/boundaries.ts';
import { joinRecordings, atTokens } from '../trace/rows.ts';
import { Shelf } from '../trace/shelf.ts';
import { consecutiveRows, denseRecording, type DenseRecording, type Recording } from '../trace/trace.ts';
import type { Recorder } from './engine.ts';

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

function isBoundaryName(name: string): boolean {
  const parsed = parseStepName(name);
  return parsed !== null && isBoundary(parsed.step);
}

/** Tells by its name whether a step is recorded. */
export function recordsStep({ finerSteps = [] }: { finerSteps?: string[] }): (name: string) => boolean {
  return (name) => isBoundaryName(name) || finerSteps.some((step) => name.endsWith(`.${step}`));
}
