// Gives the values of a replay's stages for some rows: exact, or with a draw of the noise.
import { joinRows } from '../../compute/arrays.ts';
import { HEAD, isOverVocabulary } from '../../model/graph/head.ts';
import type { Weight } from '../../model/weight.ts';
import { costWithFaults } from '../../reference/faults/index.ts';
import type { StageContext } from '../../reference/operation.ts';
import {
  editsValues,
  isByRow,
  rowsIn,
  runSteps,
  type RowRange,
  type Rows,
  type RowStep,
} from '../../reference/row-pass.ts';
import type { Stage } from '../../reference/stages.ts';
import { readRows } from '../../trace/lazy-recording.ts';
import { rowOf, selectRows } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { disturbRecording, roundingErrorOf, roundProductInput, runDisturbed, type NoiseModel } from './noise.ts';
import type { PhasedStage } from './phased-stage.ts';
import { disturbedChoices, marginsOf, takenChoices, type Choices, type Routing } from './routing.ts';
import { ValueCache, type Draw } from './value-cache.ts';

/** The tokens that a candidate ran. */
export interface Sequence {
  tokens: number[];
  promptTokens: number;
  /** The tokens whose logits are wanted: a row of them can be larger than all else that a token makes. */
  logitRows: number[];
  /** The recordings that every replay starts from, where the layers before them are not judged. */
  given?: ReadonlyMap<string, DenseRecording>;
}

/** What a stage reads: a recording of every row, or a computed value with any recorded rows put in their place. */
export interface Source {
  name: string;
  node: ReplayNode | undefined;
  anchor: DenseRecording | undefined;
}

/** A stage with all that decides its output. A replay makes a new one whenever any of that changes. */
export interface ReplayNode {
  stage: PhasedStage;
  /** In the order of `inputNames`. */
  sources: Source[];
  noise: NoiseModel;
  /** Whether its output is the runtime's own, but for F32's last digits. */
  isExact: boolean;
  /** Whether the product's input is rounded as the runtime rounds it. */
  roundsInput: boolean;
  /** For a router: what was known of the candidate's choices, and of each row's margin. */
  routing: Routing | undefined;
  knownMargins: Float32Array | undefined;
  /** Those that its own first draw measured. */
  margins?: Float32Array;
}

/** What a replay shares with the evaluator. */
export interface SharedState {
  sequence: Sequence;
  /** In multiply-adds. */
  meter: { work: number };
  /** By router: each row's margin as last measured. */
  margins: Map<string, Float32Array>;
  moduleType: StageContext['moduleType'];
}

/** The rows of its inputs that one row of a stage follows from: its own, those up to it, or all. */
type Reach = 'row' | 'earlier' | 'all';
type Read = Parameters<RowStep['run']>[0];

/** Of one value, in multiply-adds. */
const DERIVING_COST = 200;

export class Evaluator {
  readonly #around: SharedState;
  readonly #used = new WeakSet<Weight>();
  #cache = new ValueCache<ReplayNode>();

  constructor(around: SharedState) {
    this.#around = around;
  }

  /** Without a node, all of them. */
  forget(node?: ReplayNode): void {
    if (node) this.#cache.drop(node);
    else this.#cache = new ValueCache();
  }

  /** A row of the logits is counted among `logitRows`, and any other among the tokens. */
  allRows(name: string): RowRange {
    const { tokens, logitRows } = this.#around.sequence;
    return { first: 0, end: isOverVocabulary(name) ? logitRows.length : tokens.length };
  }

  /** Runs whatever is not at hand, for no more rows than are needed. With `isLasting`, later stages will follow from it. */
  async valuesOf(target: ReplayNode, wanted: RowRange, draw: Draw, isLasting = false): Promise<Float32Array> {
    const needs = new Map([[target, wanted]]);
    const known = new Map<string, Rows>();
    const nodes = new Map<RowStep, ReplayNode>();
    for (const node of inOrder(target).reverse()) {
      const needed = needs.get(node);
      const cached = needed && this.#cache.find(node, draw, needed);
      if (cached) known.set(nameOf(node), cached);
      if (!needed || cached) continue;
      const step = this.#stepOf(node, needed, draw);
      nodes.set(step, node);
      for (const [index, source] of node.sources.entries()) {
        const rows = this.#inputRows(node, index, step.rows, draw);
        if (source.node) needs.set(source.node, hull(rows, needs.get(source.node) ?? rows));
      }
    }

    let result = known.get(nameOf(target));
    await runSteps([...nodes.keys()].reverse(), {
      given: known,
      wantsWhole: (step) => nodes.get(step) === target || nodes.get(step)?.stage.prefill.operation === 'sum',
      onWhole: (step, rows) => {
        const node = nodes.get(step) as ReplayNode;
        this.#cache.add(node, draw, rows, isLasting && node.stage.prefill.operation === 'sum');
        if (node === target) result = rows;
      },
    });
    return rowsIn(result as Rows, wanted);
  }

  /** The exact values of what a stage reads. */
  async valuesOfSource(source: Source, rows: RowRange): Promise<Float32Array> {
    const computed = source.node && (await this.valuesOf(source.node, rows, 'exact'));
    return sourceValues(source, rows, () => computed as Float32Array);
  }

  #stepOf(node: ReplayNode, needed: RowRange, draw: Draw): RowStep {
    const { name, width } = node.stage.prefill;
    const reach = reachOf(node, draw);
    return {
      name,
      width,
      inputs: node.sources.flatMap((source) => (source.node ? [source.name] : [])),
      rows: reach === 'all' ? this.allRows(name) : needed,
      isByRow: reach === 'row',
      run: (read, rows) => this.#inBothPhases(node, rows, draw, read),
    };
  }

  #inputRows(node: ReplayNode, index: number, rows: RowRange, draw: Draw): RowRange {
    const { logitRows } = this.#around.sequence;
    if (nameOf(node) === HEAD) return { first: logitRows[0] ?? 0, end: (logitRows.at(-1) ?? -1) + 1 };
    const isQuery = index % node.stage.prefill.inputs.length === 0;
    return reachOf(node, draw) === 'earlier' && !isQuery ? { first: 0, end: rows.end } : rows;
  }

  /** Prompt rows come from the prefill stage, later rows from the decode stage. */
  async #inBothPhases(node: ReplayNode, rows: RowRange, draw: Draw, read: Read): Promise<Float32Array> {
    const { prefill, decode } = node.stage;
    const { promptTokens, logitRows } = this.#around.sequence;
    const promptRows = isOverVocabulary(prefill.name)
      ? logitRows.filter((row) => row < promptTokens).length
      : promptTokens;
    const run = (stage: Stage, some: RowRange): Promise<Float32Array> => this.#run(node, stage, some, draw, read);
    if (!decode || rows.end <= promptRows) return run(prefill, rows);
    if (rows.first >= promptRows) return run(decode, rows);
    if (reachOf(node, draw) !== 'all') {
      const parts = [
        await run(prefill, { ...rows, end: promptRows }),
        await run(decode, { ...rows, first: promptRows }),
      ];
      return joinRows(parts);
    }
    const start = promptRows * prefill.width;
    return joinRows([(await run(prefill, rows)).subarray(0, start), (await run(decode, rows)).subarray(start)]);
  }

  async #run(node: ReplayNode, stage: Stage, rows: RowRange, draw: Draw, read: Read): Promise<Float32Array> {
    const { noise, roundsInput, sources } = node;
    const offset = stage === node.stage.prefill ? 0 : sources.length - stage.inputs.length;
    const inputs = sources.slice(offset, offset + stage.inputs.length).map((source, index) => {
      const needed = this.#inputRows(node, offset + index, rows, draw);
      const values = sourceValues(source, needed, () => read(source.name, needed));
      const held = draw !== 'exact' && source.anchor ? disturbRecording(source.name, values, noise) : values;
      return stage.name === HEAD ? this.#atLogitRows(held, needed) : held;
    });
    const context = this.#contextOf(stage, rows);
    this.#count(stage, rows);

    if (draw !== 'exact') {
      const choices = stage.operation === 'router' ? await this.#disturbRouting(node, inputs[0], draw) : undefined;
      const readsRecordings = !noise.roundedRecordings && sources.every((source) => !source.node);
      const exact = readsRecordings ? this.#cache.find(node, 'exact', rows) : undefined;
      const exactOutput = exact ? rowsIn(exact, rows) : null;
      const run = { stage, context: { ...context, choices }, inputs, exactOutput, roundsInput, draw };
      return runDisturbed({ ...run, tokenCount: this.#around.sequence.tokens.length }, noise);
    }
    if (stage.operation === 'router') {
      const choices = await takenChoices(stage, inputs[0], node.knownMargins, node.routing?.preferred);
      return stage.run(inputs, { ...context, choices });
    }
    return stage.run(
      roundsInput ? inputs.with(0, roundProductInput(inputs[0], stage.weights[0], noise)) : inputs,
      context,
    );
  }

  #contextOf({ name, operation }: Stage, { first, end }: RowRange): StageContext {
    const { sequence, moduleType } = this.#around;
    const { tokens, promptTokens: firstDecoded, logitRows } = sequence;
    if (operation === 'module') return { tokens, firstToken: 0, firstDecoded, moduleType };
    if (!isOverVocabulary(name)) return { tokens: tokens.slice(first, end), firstToken: first, firstDecoded };
    return { tokens: logitRows.map((row) => tokens[row]), firstToken: logitRows[0] ?? 0, firstDecoded };
  }

  #atLogitRows(values: Float32Array, { first, end }: RowRange): Float32Array {
    const { logitRows } = this.#around.sequence;
    if (logitRows.length === end - first) return values;
    const indexes = logitRows.map((row) => row - first);
    return selectRows(values, values.length / (end - first), indexes);
  }

  /** The first draw of the noise measures a router's margins. */
  async #disturbRouting(node: ReplayNode, disturbedLogits: Float32Array, draw: number): Promise<Choices> {
    const router = node.stage.prefill as Stage<'router'>;
    const all = this.allRows(router.name);
    const logits = await this.valuesOfSource(node.sources[0], all);
    const shares = await this.valuesOf(node, all, 'exact');
    const measured = draw === 0 ? undefined : this.#around.margins.get(router.name);
    const margins = measured ?? marginsOf(logits, disturbedLogits, router.width, roundingErrorOf(node.noise.precision));
    this.#around.margins.set(router.name, margins);
    if (draw === 0) node.margins = margins;
    return disturbedChoices(router, { logits, shares }, { margins, routing: node.routing }, draw);
  }

  /** A matrix that a patch has changed is made value by value, when it is first used. */
  #count(stage: Stage, rows: RowRange): void {
    const { meter } = this.#around;
    meter.work += costOfRows(stage, rows);
    for (const weight of stage.weights) {
      if (weight.packedType !== 'F32' || this.#used.has(weight)) continue;
      this.#used.add(weight);
      meter.work += DERIVING_COST * weight.rows * weight.columns;
    }
  }
}

/** In multiply-adds. A later row of attention costs more than an earlier one. */
export function costOfRows(stage: Stage, { first, end }: RowRange): number {
  if (stage.operation !== 'attention') return costWithFaults(stage, end - first);
  return costWithFaults(stage, end) - costWithFaults(stage, first);
}

function nameOf(node: ReplayNode): string {
  return node.stage.prefill.name;
}

function hull(one: RowRange, other: RowRange): RowRange {
  return { first: Math.min(one.first, other.first), end: Math.max(one.end, other.end) };
}

/** The node last, behind all that it is computed from. */
function inOrder(target: ReplayNode): ReplayNode[] {
  const found = new Set<ReplayNode>();
  const visit = (node: ReplayNode): void => {
    for (const source of node.sources) if (source.node && !found.has(source.node)) visit(source.node);
    found.add(node);
  };
  visit(target);
  return [...found];
}

function reachOf({ stage: { prefill, decode }, noise }: ReplayNode, draw: Draw): Reach {
  const stages = decode ? [prefill, decode] : [prefill];
  // Activations with one scale for a whole tensor are as coarse as its largest value makes them.
  const sharesScale = draw !== 'exact' && noise.products.activations === 'int8-tensor';
  if (sharesScale || isOverVocabulary(prefill.name)) return 'all';
  if (stages.every(isByRow)) return 'row';
  return stages.every(looksOnlyBack) ? 'earlier' : 'all';
}

function looksOnlyBack(stage: Stage): boolean {
  if (stage.operation !== 'attention' || editsValues(stage) || stage.faults?.scoresInF16 === 'all') return false;
  return stage.settings.causal && stage.settings.lookahead === 0;
}

function sourceValues({ node, anchor }: Source, { first, end }: RowRange, computed: () => Float32Array): Float32Array {
  if (!anchor) return computed();
  if (!node) return readRows(anchor, first, end - first);
  const values = computed().slice();
  for (const [index, token] of anchor.rows.entries()) {
    if (token >= first && token < end) values.set(rowOf(anchor, index), (token - first) * anchor.width);
  }
  return values;
}
