// A patch's `stages`, as changes to the graph. An edited stage keeps its name for what later stages read, so whatever
// now comes before that is added under a name of its own.
import { list } from '../../wording.ts';
import type { StageMistakes } from '../graph/faults.ts';
import { HEAD, isOverVocabulary } from '../graph/head.ts';
import { fullNames, localName } from '../graph/local-names.ts';
import type { ModelSpec, StageSpec } from '../spec.ts';
import { badPatch } from './bad-patch.ts';
import { requireFittingInside, requireFittingValues } from './fitting-edits.ts';
import type { NetworkPatch } from './schema.ts';
import type { StageEdit } from './stage-schema.ts';

export function editStages(spec: ModelSpec, patch: NetworkPatch): ModelSpec {
  const parts = [patch, ...Object.values(patch.layers ?? {})];
  if (!parts.some(({ stages }) => stages)) return spec;
  const graph = new Map(spec.stages.map((stage, order) => [stage.name, { stage, order }]));
  const unused = new Set(parts.flatMap(({ stages = {} }) => Object.keys(stages)));
  const stages = spec.stages.flatMap((stage) => {
    const name = localName(stage.name, stage.layer);
    const [shared, own] = [patch, patch.layers?.[stage.layer ?? -1]].map((part) => part?.stages?.[name]);
    if (!shared && !own) return stage;
    const edit = { ...shared, ...own };
    // An edit of every layer passes over those that lack what it reads, as the first lacks a previous one.
    const isComplete = namesIn(edit).every((local) => fullNames(local, stage.layer).some((full) => graph.has(full)));
    if (!isComplete && !own && stage.layer !== null) return stage;
    unused.delete(name);
    return new StageEditor(stage, graph).apply(edit);
  });
  for (const name of unused) {
    const names = new Set(spec.stages.map((stage) => localName(stage.name, stage.layer)));
    if (names.has(name)) throw badPatch(`no layer that it edits has both ${name} and all that stages.${name} names.`);
    throw badPatch(`it has no stage "${name}". It has ${list([...names])}.`);
  }
  return { ...spec, stages };
}

function namesIn({ reads = {}, again, writes }: StageEdit): string[] {
  const read = Object.entries(reads).flatMap(([input, { from, through }]) => [input, from, through]);
  return [...read, again, writes?.through, writes?.plus?.from, writes?.take?.from].filter((name) => name !== undefined);
}

type Graph = ReadonlyMap<string, { stage: StageSpec; order: number }>;

/** Turns one stage into those that stand for it. */
class StageEditor {
  readonly #original: StageSpec;
  readonly #graph: Graph;
  readonly #added: StageSpec[] = [];
  /** The one that has the original's name. */
  #last: StageSpec;

  constructor(original: StageSpec, graph: Graph) {
    this.#original = original;
    this.#graph = graph;
    this.#last = original;
  }

  apply({ skip, reads, again, writes, ...inside }: StageEdit): StageSpec[] {
    requireFittingInside(this.#original, inside);
    this.#last = withMistakes(this.#original, inside);
    if (reads) this.#read(reads);
    if (skip) this.#skip();
    if (again !== undefined) this.#repeatFrom(again);
    if (writes) this.#write(writes);
    return [...this.#added, this.#last];
  }

  #read(reads: NonNullable<StageEdit['reads']>): void {
    const { name, inputs: rightInputs } = this.#original;
    const inputs = [...rightInputs];
    const edits: StageMistakes['reads'] = inputs.map(() => null);
    for (const [local, { from, through, ...edit }] of Object.entries(reads)) {
      const right = this.#find(local);
      const index = rightInputs.indexOf(right.name);
      if (index < 0) throw badPatch(`${name} does not read ${local}, but ${list(rightInputs)}.`);
      if (name === 'logits') throw badPatch(`what logits reads cannot be edited. Edit what ${HEAD} reads.`);
      if (from !== undefined) inputs[index] = this.#earlier(from, right.width).name;
      if (through !== undefined) inputs[index] = this.#add(this.#operationOf(through, inputs[index], right.width));
      requireFittingValues(edit, right);
      if (Object.keys(edit).length > 0) edits[index] = { ...edit, width: right.width };
    }
    this.#last = withMistakes({ ...this.#last, inputs }, edits.some(Boolean) ? { reads: edits } : {});
  }

  #skip(): void {
    const stage = this.#last;
    if (stage.operation === 'activation') {
      this.#last = { ...stage, settings: { activation: 'identity' } };
      return;
    }
    const [input] = this.#original.inputs;
    if (this.#graph.get(input)?.stage.width !== stage.width || stage.name === HEAD) {
      throw badPatch(`${stage.name} cannot be skipped, as it has no input of its own width.`);
    }
    this.#last = this.#plain(stage.inputs.slice(0, 1));
  }

  #repeatFrom(local: string): void {
    const start = this.#earlier(local, this.#original.width);
    const between = [...this.#graph.values()].slice(this.#orderOf(start) + 1, this.#orderOf(this.#original));
    const renamed = new Map([[start.name, this.#retire()]]);
    const reread = (stage: StageSpec): StageSpec =>
      withMistakes({ ...stage, inputs: stage.inputs.map((input) => renamed.get(input) ?? input) }, {}, stage);
    for (const { stage } of between) {
      if (stage.inputs.some((input) => renamed.has(input))) renamed.set(stage.name, this.#add(reread(stage)));
    }
    this.#last = reread(this.#original);
  }

  #write({ through, plus, take, ...edit }: NonNullable<StageEdit['writes']>): void {
    const { name, width } = this.#original;
    requireFittingValues(edit, this.#original);
    if (name === 'logits' && !through && !plus && !take && Object.keys(edit).every((key) => key === 'round')) {
      this.#last = withMistakes(this.#last, { writes: edit });
      return;
    }
    if (plus) {
      const inputs = [this.#retire(), this.#earlier(plus.from, width).name];
      this.#last = { ...this.#plain(inputs), operation: 'sum', settings: { scale: plus.factor } };
    }
    if (take) {
      const { from, ...region } = take;
      this.#last = withMistakes(this.#plain([this.#retire(), this.#earlier(from, width).name]), { take: region });
    }
    if (through !== undefined) this.#last = this.#asLast(this.#operationOf(through, this.#retire(), width));
    if (Object.keys(edit).length > 0) this.#last = withMistakes(this.#plain([this.#retire()]), { writes: edit });
  }

  /** The stage `local`, with `input` as its only one. */
  #operationOf(local: string, input: string, width: number): StageSpec {
    const stage = this.#find(local);
    const isUnary = stage.inputs.length === 1 || stage.operation === 'activation';
    if (!isUnary || stage.width !== width || this.#graph.get(stage.inputs[0])?.stage.width !== width) {
      throw badPatch(`${local} does not turn one value of width ${width} into another.`);
    }
    return withMistakes({ ...stage, inputs: [input] }, {}, stage);
  }

  /** Frees the original's name for a stage that follows. Gives the new name of the one that had it. */
  #retire(): string {
    const { name, operation } = this.#original;
    if (isOverVocabulary(name) || operation === 'router') {
      throw badPatch(`the output of ${name} cannot be edited in this way. Edit what a stage reads.`);
    }
    return this.#add(this.#last);
  }

  #add(stage: StageSpec): string {
    const { layer } = this.#original;
    // A patch for one phase may edit a stage that has been edited already.
    let name = `${this.#original.name}:${this.#added.length}`;
    while (this.#graph.has(name) || this.#added.some((added) => added.name === name)) name += "'";
    this.#added.push({ ...stage, name, step: null, layer });
    return name;
  }

  #asLast(stage: StageSpec): StageSpec {
    const { name, step, layer } = this.#original;
    return { ...stage, name, step, layer };
  }

  #plain(inputs: string[]): StageSpec {
    const copy = { operation: 'copy', settings: null } as const;
    return { ...this.#original, ...copy, role: null, weights: [], inputs, faults: { mistakes: {} } };
  }

  #find(local: string): StageSpec {
    const [found] = fullNames(local, this.#original.layer).flatMap((name) => this.#graph.get(name) ?? []);
    if (!found) throw badPatch(`the edit of ${this.#original.name} names "${local}", and there is no such stage.`);
    return found.stage;
  }

  #earlier(local: string, width: number): StageSpec {
    const stage = this.#find(local);
    if (this.#orderOf(stage) >= this.#orderOf(this.#original) || isOverVocabulary(stage.name)) {
      throw badPatch(`${this.#original.name} cannot read ${local}, which is not computed before it.`);
    }
    if (stage.width !== width) {
      throw badPatch(`${local} is ${stage.width} wide, and is read where ${width} are needed.`);
    }
    return stage;
  }

  #orderOf({ name }: StageSpec): number {
    return this.#graph.get(name)?.order ?? 0;
  }
}

/** Transformers knows a module and its inputs by their names, so those that `source` has are kept beside it. */
function withMistakes(stage: StageSpec, mistakes: StageMistakes, source = stage): StageSpec {
  const known = stage.operation === 'module' ? { standsFor: { name: source.name, inputs: source.inputs } } : {};
  return { ...stage, faults: { ...stage.faults, mistakes: { ...known, ...stage.faults?.mistakes, ...mistakes } } };
}

/** A cache outlives the phase, so what fills it must be the same stage in both. */
export function requireSameCaches(prefill: ModelSpec, decode: ModelSpec): void {
  const cached = ({ stages }: ModelSpec): string =>
    stages
      .filter(({ operation }) => operation === 'attention')
      .flatMap(({ inputs }) => inputs.slice(1))
      .join();
  if (cached(prefill) === cached(decode)) return;
  throw badPatch('it gives attention other keys or values in one phase alone. Use attention.cache.');
}
