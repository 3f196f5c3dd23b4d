import { joinRows } from '../compute/arrays.ts';
import { isOverVocabulary } from '../model/graph/head.ts';
import { networkFor, type Model, type Phase } from '../model/model.ts';
import { moduleRunnerOf } from '../model/modules/module-graph.ts';
import { neededStages } from '../model/spec.ts';
import { logitRowsFor, requireRunnable, type Engine, type Recorder } from '../runtime/engine.ts';
import { advance, type Task } from '../task.ts';
import { Shelf } from '../trace/shelf.ts';
import { readRows } from '../trace/lazy-recording.ts';
import { denseRecording, type DenseRecording } from '../trace/trace.ts';
import type { StageContext } from './operation.ts';
import { isByRow, runSteps, type RowStep } from './row-pass.ts';
import { allStages, type Stage } from './stages.ts';

export const CPU_RUNTIME = 'faultline cpu';

/** Walks the graph. It holds each value until its last reader, and never a whole matrix. */
export function createCpuEngine(model: Model, task: Task = {}): Engine {
  let memory = new Memory();
  let length = 0;
  let firstDecoded = 0;

  async function forward(tokens: readonly number[], phase: Phase, recorder?: Recorder): Promise<Float32Array> {
    const { spec } = model;
    requireRunnable(spec, tokens, length);
    if (phase === 'prefill') firstDecoded = length + tokens.length;
    const isRecorded = ({ name, step }: Stage): boolean => step !== null && (recorder?.wants(name) ?? false);
    const all = allStages(networkFor(model, phase));
    const last = all[all.length - 1];
    const firstLogitRow = tokens.length - logitRowsFor(recorder, tokens.length);
    let lastRow = new Float32Array();

    const stepOf = (stage: Stage): RowStep => ({
      name: stage.name,
      width: stage.width,
      inputs: stage.inputs,
      rows: { first: isOverVocabulary(stage.name) ? firstLogitRow : 0, end: tokens.length },
      // So that the width of the logits does not cut the last layer into small chunks.
      isByRow: isByRow(stage) && stage.name !== 'final_norm',
      async run(read, rows) {
        // Transformers takes the sequence whole, even for a few rows of its output head.
        const { first, end } = stage.operation === 'module' ? { first: 0, end: tokens.length } : rows;
        const context = { tokens: tokens.slice(first, end), firstToken: length + first, firstDecoded };
        const inputs = stage.inputs.map((name) => read(name, rows));
        const output = await memory.run(stage, inputs, context);
        if (stage.step === 'layer_output') {
          advance(task, { label: `Running ${model.name}`, done: stage.layer ?? 0, total: spec.layerCount });
        }
        if (isRecorded(stage)) recorder?.record(stage.name, output, stage.width);
        if (stage === last) lastRow = output.slice(-stage.width);
        return output;
      },
    });
    await runSteps(neededStages(all, (stage) => stage === last || isRecorded(stage)).map(stepOf));
    length += tokens.length;
    return lastRow;
  }

  function reset(): void {
    memory = new Memory();
    length = 0;
    firstDecoded = 0;
  }

  return { runtime: moduleRunnerOf(model.spec)?.runtime ?? CPU_RUNTIME, forward, reset, dispose: reset };
}

/** What stages keep from one pass to the next. Keys and values grow with the sequence, so between uses they are shelved. */
class Memory {
  readonly #held = new Map<string, Float32Array>();
  readonly #shelf = new Shelf();
  readonly #cache = new Map<string, DenseRecording[]>();

  async run(stage: Stage, inputs: Float32Array[], context: StageContext): Promise<Float32Array> {
    const cached = stage.operation === 'attention' ? stage.inputs.slice(1) : [];
    for (const name of cached) {
      const parts = this.#cache.get(name) ?? [];
      this.#held.set(name, joinRows(parts.map((part) => readRows(part, 0, part.rows.length))));
    }
    const output = await stage.run(inputs, { ...context, memory: this.#held });
    for (const name of new Set(cached)) this.#shelve(name, context.firstToken + context.tokens.length);
    return output;
  }

  /** Only the rows that are new: layers may share their keys. */
  #shelve(name: string, tokenCount: number): void {
    const all = this.#held.get(name) as Float32Array;
    const parts = this.#cache.get(name) ?? [];
    const [shelved, width] = [(parts.at(-1)?.rows.at(-1) ?? -1) + 1, all.length / tokenCount];
    if (shelved < tokenCount) parts.push(this.#shelf.put(denseRecording(all.slice(shelved * width), width, shelved)));
    this.#cache.set(name, parts);
    this.#held.delete(name);
  }
}
