// One pass of the reference over a sequence, alone or beside a run with the noise of a quantization.
import { BUDGET, rowsWithin } from '../../memory-budget.ts';
import { HEAD, isOverVocabulary } from '../../model/graph/head.ts';
import type { StageContext } from '../../reference/operation.ts';
import { isByRow, runSteps, type RowRange, type ValueReader, type RowStep } from '../../reference/row-pass.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import { selectRows } from '../../trace/rows.ts';
import { consecutiveRows, type DenseRecording } from '../../trace/trace.ts';
import type { NoiseModel } from '../judging/noise.ts';
import { runBesideNoise, type ExactAndNoisy } from './usual-loss.ts';

/** One value in each run: the reference's own, and then any with noise. */
type InRuns = Float32Array[];

/** Hears of a stage's output a chunk of rows at a time. */
export type ChunkObserver = (stage: Stage, exact: DenseRecording, noisy?: Float32Array) => void;

export class ReferencePass {
  readonly #stages: readonly Stage[];
  readonly #tokens: readonly number[];
  readonly #promptTokens: number;
  readonly #task: Task;
  /** What the output head reads, by name. */
  readonly #forHead = new Map<string, InRuns>();

  /** `tokens` may be only the start of a prompt of `promptTokens`. */
  constructor(
    stages: readonly Stage[],
    { tokens, promptTokens }: { tokens: readonly number[]; promptTokens: number },
    task: Task,
  ) {
    this.#promptTokens = promptTokens;
    this.#stages = stages;
    this.#tokens = tokens;
    this.#task = task;
  }

  /** Every stage before the output head, for every token. */
  async runBody(noise: NoiseModel | null, observe: ChunkObserver): Promise<void> {
    const body = this.#stages.filter(({ name }) => !isOverVocabulary(name));
    const headInputs = this.#stages.find(({ name }) => name === HEAD)?.inputs ?? [];
    const tokens = this.#tokens;
    const namesOf = (name: string): string[] => (noise ? [name, `${name} with noise`] : [name]);
    // Each run of a stage is a step. The first computes them all, since they share the reading of its weights.
    const steps = body.flatMap((stage, done) => {
      let waiting: InRuns = [];
      const runAll = async (read: ValueReader, rows: RowRange): Promise<void> => {
        advance(this.#task, { label: 'Running the reference', done, total: body.length });
        const { first, end } = rows;
        const inputs = stage.inputs.map((input) => namesOf(input).map((name) => read(name, rows)));
        const context = { tokens: tokens.slice(first, end), firstToken: first, firstDecoded: this.#promptTokens };
        waiting = await runStage(stage, inputs, context, noise);
        observe(stage, recordingOf(stage, waiting[0], consecutiveRows(first, end - first)), waiting[1]);
      };
      return namesOf(stage.name).map((name, run): RowStep => ({
        name,
        width: stage.width,
        inputs: run === 0 ? stage.inputs.flatMap(namesOf) : [],
        rows: { first: 0, end: tokens.length },
        isByRow: isByRow(stage),
        async run(read, rows) {
          if (run === 0) await runAll(read, rows);
          return waiting.shift() as Float32Array;
        },
      }));
    });
    const forHead = new Map(headInputs.flatMap((input) => namesOf(input).map((name) => [name, input])));
    await runSteps(steps, {
      chunkBytes: noise ? BUDGET.chunk / 2 : BUDGET.chunk,
      wantsWhole: ({ name }) => forHead.has(name),
      onWhole: ({ name }, { values }) => {
        const input = forHead.get(name);
        if (input !== undefined) this.#forHead.set(input, [...(this.#forHead.get(input) ?? []), values]);
      },
    });
  }

  /** The output head, for the tokens at `rows`. `noise` is null, or that of the body. */
  async runHead(rows: readonly number[], noise: NoiseModel | null, observe: ChunkObserver): Promise<void> {
    const head = this.#stages.filter(({ name }) => isOverVocabulary(name));
    const chunkRows = rowsWithin(BUDGET.chunk, head[0]?.width ?? 1);
    const tokens = this.#tokens;
    for (let done = 0; done < rows.length; done += chunkRows) {
      advance(this.#task, { label: "Running the reference's output head", done, total: rows.length });
      const some = rows.slice(done, done + chunkRows);
      const select = (values: Float32Array): Float32Array => selectRows(values, values.length / tokens.length, some);
      const held = new Map([...this.#forHead].map(([name, inRuns]) => [name, inRuns.map(select)]));
      for (const stage of head) {
        const inputs = stage.inputs.map((name) => held.get(name) as InRuns);
        const own = { tokens: some.map((row) => tokens[row]), firstToken: some[0] };
        const context = stage.operation === 'module' ? { tokens, firstToken: 0 } : own;
        const outputs = await runStage(stage, inputs, context, noise);
        held.set(stage.name, outputs);
        observe(stage, recordingOf(stage, outputs[0], some), outputs[1]);
      }
    }
  }
}

async function runStage(
  stage: Stage,
  inputs: InRuns[],
  context: StageContext,
  noise: NoiseModel | null,
): Promise<InRuns> {
  if (noise) return runBesideNoise(stage, inputs as ExactAndNoisy[], context, noise);
  const exact = inputs.map(([values]) => values);
  return [await stage.run(exact, context)];
}

function recordingOf({ width }: Stage, values: Float32Array, rows: number[]): DenseRecording {
  return { kind: 'dense', width, rows, values };
}
