// One pass of the reference over a sequence, alone or beside a run with the noise of a quantization.
import { BUDGET, rowsWithin } from '../../memory-budget.ts';
import { HEAD, isOverVocabulary } from '../../model/graph/head.ts';
import type { StageContext } from '../../reference/operation.ts';
import { isByRow, runSteps, type RowStep } from '../../reference/row-pass.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import { rowOf, selectRows } from '../../trace/rows.ts';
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
    const [tokens, runs] = [this.#tokens, noise ? 2 : 1];
    const steps = body.map((stage, done): RowStep => ({
      name: stage.name,
      // A step's row holds that of each run, side by side.
      width: runs * stage.width,
      inputs: stage.inputs,
      rows: { first: 0, end: tokens.length },
      isByRow: isByRow(stage),
      run: async (read, rows) => {
        advance(this.#task, { label: 'Running the reference', done, total: body.length });
        const { first, end } = rows;
        const inputs = stage.inputs.map((name) => apart(read(name, rows), end - first, runs));
        const context = { tokens: tokens.slice(first, end), firstToken: first, firstDecoded: this.#promptTokens };
        const outputs = await runStage(stage, inputs, context, noise);
        observe(stage, recordingOf(stage, outputs[0], consecutiveRows(first, end - first)), outputs[1]);
        return sideBySide(outputs, end - first);
      },
    }));
    await runSteps(steps, {
      wantsWhole: ({ name }) => headInputs.includes(name),
      onWhole: ({ name }, { values }) => {
        if (headInputs.includes(name)) this.#forHead.set(name, apart(values, tokens.length, runs));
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

function sideBySide(inRuns: InRuns, rowCount: number): Float32Array {
  if (inRuns.length === 1) return inRuns[0];
  const width = inRuns[0].length / rowCount;
  const joined = new Float32Array(inRuns.length * rowCount * width);
  for (const [run, values] of inRuns.entries()) {
    for (let row = 0; row < rowCount; row++) {
      joined.set(rowOf({ values, width }, row), (row * inRuns.length + run) * width);
    }
  }
  return joined;
}

function apart(joined: Float32Array, rowCount: number, runs: number): InRuns {
  if (runs === 1) return [joined];
  const width = joined.length / (rowCount * runs);
  const rows = consecutiveRows(0, rowCount);
  return consecutiveRows(0, runs).map((run) =>
    selectRows(
      joined,
      width,
      rows.map((row) => row * runs + run),
    ),
  );
}
