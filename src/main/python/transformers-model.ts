// A model whose stages Transformers runs.
import { joinRows } from '../../core/compute/arrays.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { SafetensorsArtifact } from '../../core/formats/artifact.ts';
import { HEAD } from '../../core/model/graph/head.ts';
import type { Model } from '../../core/model/model.ts';
import { moduleSpec, moduleWeights } from '../../core/model/modules/module-graph.ts';
import type { ConfigKey, ModuleCall, ModuleDescription, ModuleRunner } from '../../core/model/modules/runner.ts';
import { badPatch } from '../../core/model/patch/bad-patch.ts';
import { readStopTokens } from '../../core/model/settings/from-hf.ts';
import { lookUpRow, readWhole, type Weight } from '../../core/model/weight.ts';
import { withValues } from '../../core/model/weights/derived-weight.ts';
import { storedWeight } from '../../core/model/weights/views.ts';
import { once } from '../../core/once.ts';
import { matmul } from '../../core/reference/matmul.ts';
import { advance, type Task } from '../../core/task.ts';
import { transformersChild, type Answerer, type PythonChild } from './child.ts';

interface TransformersSource {
  artifact: SafetensorsArtifact;
  /** The artifact's, as an absolute path. */
  folder: string;
  trustRemoteCode: boolean;
}

export async function openInTransformers(source: TransformersSource, task: Task): Promise<Model> {
  const { artifact } = source;
  const runner = await TransformersRunner.open(source, task);
  const rest = { family: String(artifact.config?.model_type), eosTokenIds: await readStopTokens(artifact) };
  return {
    name: artifact.name,
    format: artifact.format,
    layout: { weights: new Map(), checkpoint: {} },
    spec: moduleSpec(runner.description(), runner, runner.weights(), rest),
    weights: new Map([...runner.weights().values()].map((weight) => [weight.name, weight])),
    tokenizer: once(async () => (await import('../../core/model/tokenizer/load-tokenizer.ts')).loadTokenizer(artifact)),
  };
}

/** Tells the child one set of values for a stored tensor from another. The file's own are version 0. */
const versions = new WeakMap<Weight, number>();
let lastNumber = 0;

class TransformersRunner implements ModuleRunner {
  readonly #source: TransformersSource;
  readonly #task: Task;
  #opened: Opened;
  /** By stored name. */
  readonly #weights: Map<string, Weight>;
  /** By stage: the weights that it has before any patch. */
  readonly #ofStage: Map<string, Weight[]>;

  static async open(source: TransformersSource, task: Task): Promise<TransformersRunner> {
    return new TransformersRunner(source, await openInChild(source, task), task);
  }

  constructor(source: TransformersSource, opened: Opened, task: Task) {
    [this.#source, this.#opened, this.#task] = [source, opened, task];
    this.#weights = moduleWeights(source.artifact, opened.description);
    const own = (tensors: string[]): Weight[] => tensors.flatMap((tensor) => this.#weights.get(tensor) ?? []);
    this.#ofStage = new Map(opened.description.stages.map(({ name, weights }) => [name, own(weights)]));
  }

  get runtime(): string {
    return this.#opened.description.runtime;
  }

  description(): ModuleDescription {
    return this.#opened.description;
  }

  weights(): ReadonlyMap<string, Weight> {
    return this.#weights;
  }

  configKeys(): ConfigKey[] {
    return this.description().configKeys;
  }

  hasTokenTypes(): boolean {
    return this.description().hasTokenTypes;
  }

  async run({ given, weights, tokens, ...call }: ModuleCall): Promise<Float32Array> {
    if (!this.#opened.child.isAlive) this.#opened = await openInChild(this.#source, this.#task);
    const { child, model } = this.#opened;
    const changed = this.#changed(call.target, weights);
    const arrays = [...given.values()];
    const header = {
      ...call,
      do: 'run',
      model,
      noise: call.noise ?? null,
      // The head may be given only some rows, and reads no token.
      tokens: call.target === HEAD ? tokens.slice(0, arrays[0].length / this.#widthOf('final_norm')) : tokens,
      given: [...given.keys()],
      weights: Object.fromEntries([...changed].map(([tensor, weight]) => [tensor, versionOf(weight)])),
    };
    const weightOf = (tensor: string): Weight =>
      changed.get(tensor) ?? this.#weights.get(tensor) ?? asStored(this.#source, tensor);
    const reply = await child.request({ header, arrays }, answerFrom(weightOf), this.#task.signal);
    const { error } = reply.header;
    if (error === undefined) return reply.arrays[0];
    const isVariant = call.type !== 'f32' || Object.keys({ ...call.config, ...call.inputs }).length > 0;
    if (isVariant) throw badPatch(`${error}.`);
    const message = `Transformers could not compute ${call.target} of ${this.#source.artifact.name}: ${error}`;
    throw new FaultlineError('transformers-failed', message);
  }

  #widthOf(name: string): number {
    return this.description().stages.findLast((stage) => stage.name === name)?.width ?? 1;
  }

  /** By stored name: the stage's weights that are not the file's. A bias that a patch has dropped is zeros. */
  #changed(target: string, weights: readonly Weight[]): Map<string, Weight> {
    const current = new Map(weights.map((weight) => [weight.name, weight]));
    const dropped = (this.#ofStage.get(target) ?? []).filter(({ name }) => !current.has(name));
    for (const weight of dropped) {
      const zeros = withValues(weight, () => Promise.resolve(new Float32Array(weight.columns)));
      current.set(weight.name, zeros);
    }
    const own = [...this.#weights].filter(
      ([, weight]) => current.has(weight.name) && (current.get(weight.name) !== weight || weight.adapter),
    );
    return new Map(own.map(([tensor, { name }]) => [tensor, current.get(name) as Weight]));
  }
}

function versionOf(weight: Weight): number {
  if (!versions.has(weight)) versions.set(weight, ++lastNumber);
  return versions.get(weight) as number;
}

function asStored({ artifact }: TransformersSource, tensor: string): Weight {
  const stored = artifact.tensors.get(tensor);
  if (stored) return storedWeight(tensor, stored);
  throw new FaultlineError('missing-tensor', `${artifact.name} has no ${tensor}. Run "faultline check" on it.`);
}

/** The tables that are as long as the vocabulary stay here, where they are read a slab at a time. */
function answerFrom(weightOf: (tensor: string) => Weight): Answerer {
  return async ({ header, arrays }) => {
    const weight = weightOf(header.weight as string);
    if (header.ask === 'product') return matmul(arrays[0], weight);
    if (header.ask === 'values') return readWhole(weight);
    return joinRows(await Promise.all((header.rows as number[]).map((row) => lookUpRow(weight, row))));
  };
}

interface Opened {
  child: PythonChild;
  /** Its number there. */
  model: number;
  description: ModuleDescription;
}

async function openInChild(source: TransformersSource, task: Task): Promise<Opened> {
  const { artifact, folder, trustRemoteCode } = source;
  const child = await transformersChild(task);
  advance(task, { label: `Finding the stages of ${artifact.name} in Transformers` });
  const model = ++lastNumber;
  const tables = new Map<string, Weight>();
  function weightOf(tensor: string): Weight {
    const table = tables.get(tensor) ?? asStored(source, tensor);
    tables.set(tensor, table);
    return table;
  }
  // The child asks for the values of these, by their shapes as Transformers has them.
  const supplied = [...artifact.tensors]
    .filter(([, { packing, shape }]) => packing ?? (artifact.isMlx && shape.length > 2))
    .map(([name, { shape }]) => [name, shape]);
  const opening = { do: 'open', model, folder, trustRemoteCode, supplied: Object.fromEntries(supplied) as unknown };
  const request = { header: opening, arrays: [] };
  const { header } = await child.request(request, answerFrom(weightOf), task.signal);
  if (header.error === undefined) return { child, model, description: header as unknown as ModuleDescription };

  const architecture = String(artifact.config?.model_type);
  const error = header.error as string;
  const needsTrust = !trustRemoteCode && error.includes('trust_remote_code');
  const problem = needsTrust
    ? 'it comes with code of its own. If you trust that code, add --trust-remote-code'
    : error.split('\n')[0].replace(/\.$/, '');
  const message =
    `Transformers cannot replay ${artifact.name} ("${architecture}"): ${problem}. ` +
    'You can still check the files, and compare two traces.';
  throw new FaultlineError(needsTrust ? 'untrusted-code' : 'unsupported-architecture', message, { architecture });
}
