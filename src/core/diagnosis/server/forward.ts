// Whole forward passes of many patched models at once. They go through the graph in step, so each matrix is read once
// for all that share it, and the head is multiplied only by the rows of the tokens that are asked about.
import { joinRows } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import { HEAD, isOverVocabulary } from '../../model/graph/head.ts';
import { lastReads } from '../../model/spec.ts';
import { readWhole, type Weight } from '../../model/weight.ts';
import { withValues } from '../../model/weights/derived-weight.ts';
import type { StageContext } from '../../reference/operation.ts';
import { costOf } from '../../reference/operations/index.ts';
import { project } from '../../reference/operations/linear.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import { advance, type Task } from '../../task.ts';
import { hasReplayableRounding, runDisturbed, type NoiseModel } from '../judging/noise.ts';
import { phasedStage } from '../judging/phased-stage.ts';
import type { Passage } from './passage.ts';

export interface Pass {
  model: Reference;
  passage: Passage;
  /** Simulates this rounding. */
  noise?: { model: NoiseModel; draw: number };
  /** Gives every logit, in place of those of each row's `ids`. */
  isWhole?: boolean;
}

/** By row of the passage. */
export type Logits = Float32Array[];

/** Enough that reading a matrix costs little beside multiplying by it, and few enough to stay in the processor's cache. */
const BATCH_TOKENS = 256;

/** In multiply-adds. */
export function costOfPass(model: Reference, tokens: number): number {
  const stages = model.stages().filter(({ name }) => !isOverVocabulary(name));
  const shared = (stage: Stage): number => (stage.operation === 'linear' ? costOf(stage, 0) : 0);
  return stages.reduce((sum, stage) => sum + costOf(stage, tokens) - shared(stage), 0);
}

/** Null for a pass whose patch the model turns out not to take. */
export async function runPasses(passes: Pass[], label: string, task: Task): Promise<(Logits | null)[]> {
  const results: (Logits | null)[] = [];
  const tokensOf = (some: Pass[]): number => some.reduce((sum, { passage }) => sum + passage.tokens.length, 0);
  const total = tokensOf(passes);
  while (results.length < passes.length) {
    const first = results.length;
    let end = first + 1;
    while (end < passes.length && tokensOf(passes.slice(first, end + 1)) <= BATCH_TOKENS) end++;
    const batch = passes.slice(first, end);
    const [before, size] = [tokensOf(passes.slice(0, first)), tokensOf(batch)];
    const report = (share: number): void => advance(task, { label, done: Math.round(before + share * size), total });
    results.push(...(await runBatch(batch, report)));
  }
  return results;
}

async function runBatch(passes: Pass[], report: (share: number) => void): Promise<(Logits | null)[]> {
  const walks = passes.map((pass) => new Walk(pass));
  const length = Math.max(...walks.map(({ stages }) => stages.length));
  for (let index = 0; index < length; index++) {
    if (walks[0].stages[index]?.step === 'layer_output') report(index / length);
    const due = walks.filter((walk) => !walk.hasFailed && index < walk.stages.length);
    for (const [matrix, group] of Map.groupBy(due, (walk) => walk.sharedMatrix(index))) {
      if (matrix) await multiplyTogether(group, index);
      else for (const walk of group) await walk.runAlone(index);
    }
  }
  return walks.map((walk) => walk.logits());
}

async function multiplyTogether(walks: Walk[], index: number): Promise<void> {
  for (const group of Map.groupBy(walks, ({ stages }) => stages[index].weights[1]).values()) {
    const { weights, width } = group[0].stages[index];
    const output = await project(joinRows(group.map((walk) => walk.inputsOf(index)[0])), weights);
    let start = 0;
    for (const walk of group) {
      const end = start + walk.pass.passage.tokens.length * width;
      walk.keep(index, output.subarray(start, end));
      start = end;
    }
  }
}

/** One pass on its way through the graph. */
class Walk {
  readonly pass: Pass;
  readonly stages: readonly Stage[];
  hasFailed = false;
  readonly #freed: string[][];
  readonly #values = new Map<string, Float32Array>();
  /** The tokens whose logits are computed. Null for all, as where Transformers has the head. */
  readonly #columns: number[] | null;

  constructor(pass: Pass) {
    this.pass = pass;
    this.stages = pass.model.stages();
    this.#freed = lastReads(this.stages);
    const picks = !pass.isWhole && pass.model.stage(HEAD).operation === 'linear';
    this.#columns = picks ? columnsOf(pass.passage) : null;
  }

  /** Null where the stage is more than a plain product. */
  sharedMatrix(index: number): Weight | null {
    const { operation, name, weights, inF16, faults } = this.stages[index];
    const isPlain = operation === 'linear' && name !== HEAD && !inF16 && !faults && !this.pass.noise;
    return isPlain && !phasedStage(this.pass.model, name).decode ? weights[0] : null;
  }

  inputsOf(index: number): Float32Array[] {
    return this.stages[index].inputs.map((name) => this.#values.get(name) as Float32Array);
  }

  keep(index: number, output: Float32Array): void {
    for (const name of this.#freed[index]) this.#values.delete(name);
    this.#values.set(this.stages[index].name, output);
  }

  async runAlone(index: number): Promise<void> {
    try {
      this.keep(index, await this.#inBothPhases(index));
    } catch (error) {
      if (!(error instanceof FaultlineError) || error.code !== 'bad-patch') throw error;
      this.hasFailed = true;
    }
  }

  logits(): Logits | null {
    const { rows } = this.pass.passage;
    const values = this.#values.get('logits');
    if (this.hasFailed || !values) return null;
    const width = values.length / rows.length;
    const columnOf = this.#columns && new Map(this.#columns.map((id, column) => [id, column]));
    return rows.map(({ ids }, row) => {
      const all = values.subarray(row * width, (row + 1) * width);
      return this.pass.isWhole ? all : Float32Array.from(ids, (id) => all[columnOf?.get(id) ?? id]);
    });
  }

  /** Prompt rows come from the prefill stage, later rows from the decode stage. */
  async #inBothPhases(index: number): Promise<Float32Array> {
    const { tokens, promptTokens, rows } = this.pass.passage;
    const { prefill, decode } = phasedStage(this.pass.model, this.stages[index].name);
    let inputs = this.inputsOf(index);
    if (prefill.name === HEAD) {
      const width = inputs[0].length / tokens.length;
      inputs = [joinRows(rows.map(({ at }) => inputs[0].subarray(at * width, (at + 1) * width)))];
    }
    const context = { tokens, firstToken: 0, firstDecoded: promptTokens };
    const output = await this.#run(prefill, inputs, context);
    if (!decode || tokens.length === promptTokens) return output;

    const promptShare = isOverVocabulary(prefill.name)
      ? { some: rows.filter(({ at }) => at < promptTokens).length, all: rows.length }
      : { some: promptTokens, all: tokens.length };
    const start = (output.length / promptShare.all) * promptShare.some;
    return joinRows([output.subarray(0, start), (await this.#run(decode, inputs, context)).subarray(start)]);
  }

  async #run(given: Stage, inputs: Float32Array[], context: StageContext): Promise<Float32Array> {
    const stage = given.name === HEAD && this.#columns ? await headFor(given, this.#columns) : given;
    const { noise } = this.pass;
    if (!noise) return stage.run(inputs, context);
    // Random noise of the same size would overstate ggml's, which leaves a block's largest value as it is.
    const roundsInput = hasReplayableRounding(stage, noise.model);
    return runDisturbed({ stage, context, inputs, exactOutput: null, roundsInput, draw: noise.draw }, noise.model);
  }
}

const columnLists = new WeakMap<Passage, number[]>();

function columnsOf(passage: Passage): number[] {
  const columns = columnLists.get(passage) ?? [...new Set(passage.rows.flatMap(({ ids }) => ids))];
  columnLists.set(passage, columns);
  return columns;
}

const pickedRows = new WeakMap<number[], WeakMap<Weight, Weight>>();

/** The head, for these tokens alone. */
async function headFor(head: Stage, ids: number[]): Promise<Stage> {
  const known = pickedRows.get(ids) ?? new WeakMap<Weight, Weight>();
  pickedRows.set(ids, known);
  const weights: Weight[] = [];
  for (const weight of head.weights) {
    const picked = known.get(weight) ?? (await pick(weight, ids));
    known.set(weight, picked);
    weights.push(picked);
  }
  return { ...head, weights, width: ids.length, run: ([input]) => project(input, weights) };
}

/** A matrix's rows, or a bias's values. */
async function pick(weight: Weight, ids: number[]): Promise<Weight> {
  if (weight.rows === 1) {
    const bias = await readWhole(weight);
    return withValues({ ...weight, columns: ids.length }, async () => Float32Array.from(ids, (id) => bias[id]));
  }
  const values = joinRows(await Promise.all(ids.map((id) => weight.readRows(id, 1))));
  const { columns } = weight;
  return withValues({ ...weight, rows: ids.length }, async (first, count) =>
    values.subarray(first * columns, (first + count) * columns),
  );
}
