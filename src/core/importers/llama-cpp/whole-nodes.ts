// What resources/recorders/llama-cpp.cpp writes: a list of the graph's nodes, and then the values of those that are steps.
import { sliceSource, type ByteSource } from '../../formats/byte-source.ts';
import { decodeValues } from '../../formats/dtypes.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { bytesAt } from '../../formats/plain-array.ts';
import { valueCount } from '../../formats/shape.ts';
import { VALUE_BYTES } from '../../memory-budget.ts';
import type { Blueprint } from '../../model/graph/decoder.ts';
import { arrayRecording } from '../../trace/array-recording.ts';
import { Shelf } from '../../trace/shelf.ts';
import { consecutiveRows, type DenseRecording, type Recording, type Trace } from '../../trace/trace.ts';
import { list } from '../../wording.ts';
import { joinPasses, nameProjections } from '../recordings.ts';
import { restoreColumnOrder } from './column-order.ts';
import { backendOf, describeCache, placeSteps, rowWidth } from './import-log.ts';
import { withoutBackend, type LoggedTensor } from './parse-log.ts';

interface Pass {
  tokens: number[];
  nodes: LoggedTensor[];
}

interface ListedGraph {
  passes: Pass[];
  promptTokens: number;
  backend: string | null;
  /** The size of a head, where RoPE turns neighbouring values. */
  pairedHeadDim?: number;
}

/** ggml's mode of RoPE that pairs neighbours. */
const NEIGHBOURS_MODE = '0';

export function parseGraph(text: string): ListedGraph {
  const graph: ListedGraph = { passes: [], promptTokens: 0, backend: null };
  const backends = new Set<string>();
  let system = '';
  for (const line of text.split('\n')) {
    const [kind, first, type, op, sizes, buffer, ropeMode, ...sources] = line.split('\t');
    if (kind === 'system') system = first;
    if (kind === 'prompt') graph.promptTokens = Number(first);
    if (kind === 'pass') graph.passes.push({ tokens: first.split(' ').map(Number), nodes: [] });
    if (kind !== 'node') continue;
    const shape = sizes.split(' ').map(Number) as LoggedTensor['shape'];
    const node = {
      name: first,
      type,
      op,
      shape,
      sources: sources.map(withoutBackend),
      values: new Map(),
      resolution: 0,
    };
    graph.passes.at(-1)?.nodes.push(node);
    if (ropeMode === NEIGHBOURS_MODE) graph.pairedHeadDim ??= shape[0];
    // A buffer such as CUDA_Host is the processor's own memory.
    if (op.startsWith('MUL_MAT') && !buffer.endsWith('_Host')) backends.add(/^[A-Za-z]+/.exec(buffer)?.[0] ?? 'CPU');
  }
  return { ...graph, backend: backendOf(backends, [system]) };
}

/** Which nodes to save, and what to make of them. */
export class RecordingPlan {
  /** The numbers of the nodes to save, counted through all passes, ascending. */
  readonly wanted: number[] = [];
  readonly #graph: ListedGraph;
  readonly #model: Blueprint | undefined;
  readonly #steps: Map<string, LoggedTensor>[];
  /** Where each wanted node begins in the file of values, in bytes. */
  readonly #offsets = new Map<LoggedTensor, number>();

  constructor(graph: ListedGraph, model: Blueprint | undefined) {
    this.#graph = graph;
    this.#model = model;
    this.#steps = graph.passes.map(({ nodes }) => placeSteps(nodes, model));
    const placed = new Set(
      this.#steps.flatMap((steps) => [...steps.values()].flatMap((node) => node.spreadFrom ?? node)),
    );
    let bytes = 0;
    for (const [number, node] of graph.passes.flatMap(({ nodes }) => nodes).entries()) {
      if (!placed.has(node)) continue;
      this.wanted.push(number);
      this.#offsets.set(node, bytes);
      bytes += VALUE_BYTES * valueCount(node.shape);
    }
    requireWithinLimit('traceFileBytes', bytes, "The tensors of this prompt's run, in bytes");
  }

  async read(saved: ByteSource): Promise<Trace> {
    const { passes, promptTokens, backend, pairedHeadDim } = this.#graph;
    const widths = new Map(this.#model?.spec.stages.map(({ name, width }) => [name, width]));
    const recorded: Map<string, Recording>[] = [];
    const shelf = new Shelf();
    let fed = 0;
    for (const [index, { tokens }] of passes.entries()) {
      const recordings = new Map<string, Recording>();
      for (const [name, node] of this.#steps[index]) {
        const width = rowWidth(name, node, tokens.length, widths);
        if (!Number.isInteger(width) || width * tokens.length !== valueCount(node.shape)) continue;
        recordings.set(
          name,
          await this.#recordingOf(node, saved, { rows: consecutiveRows(fed, tokens.length), width }, shelf),
        );
      }
      recorded.push(recordings);
      fed += tokens.length;
    }
    const trace: Trace = {
      tokens: passes.flatMap(({ tokens }) => tokens),
      recordings: joinPasses(recorded),
      metadata: {
        runtime: 'llama.cpp',
        precision: 'f32',
        matmulRounding: 'ggml',
        backend: backend ?? 'CPU',
        promptTokens,
      },
    };
    restoreColumnOrder(trace.recordings, pairedHeadDim, this.#model);
    nameProjections(trace.recordings, this.#model?.spec);
    trace.metadata.origins = originsOf(this.#steps[0]);
    describeCache(trace, passes[0].nodes);
    return trace;
  }

  async #recordingOf(
    node: LoggedTensor,
    saved: ByteSource,
    shape: Pick<DenseRecording, 'rows' | 'width'>,
    shelf: Shelf,
  ): Promise<DenseRecording> {
    if (node.spreadFrom) return shelf.put({ kind: 'dense', ...shape, values: await this.#valuesOf(node, saved) });
    const bytes = sliceSource(saved, this.#offsets.get(node) as number, VALUE_BYTES * valueCount(node.shape));
    return arrayRecording(
      { name: node.name, dtype: 'F32', shape: node.shape, ...bytesAt(async () => bytes) },
      shape,
      shelf,
    );
  }

  async #valuesOf(node: LoggedTensor, saved: ByteSource): Promise<Float32Array> {
    const count = valueCount(node.shape);
    if (!node.spreadFrom) {
      return decodeValues('F32', await saved.read(this.#offsets.get(node) as number, VALUE_BYTES * count), count);
    }
    const [chosen, shares] = await Promise.all(node.spreadFrom.map((part) => this.#valuesOf(part, saved)));
    const [[expertCount], [topK]] = [node.shape, node.spreadFrom[0].shape];
    const spread = new Float32Array(count);
    chosen.forEach((expert, at) => (spread[Math.floor(at / topK) * expertCount + expert] = shares[at]));
    return spread;
  }
}

function originsOf(steps: Map<string, LoggedTensor>): Record<string, string> {
  const originOf = ({ name, op, sources }: LoggedTensor): string => `the ${op} node "${name}", of ${list(sources)}`;
  const origins = Object.fromEntries([...steps].map(([step, node]) => [step, originOf(node)]));
  // Without a norm, the projection is the step before RoPE.
  for (const [step, origin] of Object.entries(origins)) origins[step.replace(/_proj$/, '_pre_rope')] ??= origin;
  return origins;
}
