import { FaultlineError } from '../../errors.ts';
import { canDecode, isQuantized, storageNoise } from '../../formats/dtypes.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { valueCount } from '../../formats/shape.ts';
import type { Blueprint } from '../../model/graph/decoder.ts';
import { moduleRunnerOf } from '../../model/modules/module-graph.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { boundaryOf, parseStepName } from '../../trace/boundaries.ts';
import { parsePrecision } from '../../trace/trace-metadata.ts';
import {
  addNote,
  consecutiveRows,
  setAside,
  type Recording,
  type SampledRecording,
  type Trace,
} from '../../trace/trace.ts';
import { list } from '../../wording.ts';
import { guessFromNames } from '../dump/name-rules.ts';
import { isQueryOrKey, joinPasses, nameProjections } from '../recordings.ts';
import { loggedPairedHeadDim, restoreColumnOrder } from './column-order.ts';
import { followGraph } from './graph-steps.ts';
import { findNamedSteps } from './named-steps.ts';
import { parseLog, type LoggedTensor } from './parse-log.ts';
import { choosePasses, readTokenIds, refuseSeveralRuns, tokenCount } from './passes.ts';

/** The log of `llama-eval-callback`, of `llama-debug`, or of the PyTorch hook that imitates them. */
export function importLlamaCppLog(text: string, file: string, model?: Blueprint): Trace {
  const spec = model?.spec;
  const { tensors, messages, backends } = parseLog(text, file);
  refuseSeveralRuns(tensors, messages, file);
  const isTorch = tensors.every(({ op }) => op === null);
  if (sumsOnlyPrinted(tensors)) for (const tensor of tensors) delete tensor.sum;
  const trace: Trace = {
    tokens: readTokenIds(messages, file),
    recordings: new Map(),
    metadata: isTorch ? { runtime: 'PyTorch' } : { runtime: 'llama.cpp', precision: 'f32', matmulRounding: 'ggml' },
  };
  const prompt = /^Input prompt: "(.*)"$/.exec(messages.find((line) => line.startsWith('Input prompt: ')) ?? '')?.[1];
  if (prompt !== undefined) trace.metadata.prompt = prompt;

  const backend = backendOf(backends, messages);
  if (backend) trace.metadata.backend = backend;

  if (isTorch) readHookTensors(trace, tensors, spec);
  else readGraph(trace, tensors, model);
  nameProjections(trace.recordings, spec);
  if (trace.recordings.size === 0) {
    throw new FaultlineError(
      'invalid-trace',
      `${file} holds no whole tensor of a known boundary. Capture all that llama-eval-callback prints: "> run.log 2>&1".`,
      { file },
    );
  }
  return trace;
}

function readGraph(trace: Trace, tensors: LoggedTensor[], model: Blueprint | undefined): void {
  const passes = choosePasses(trace, tensors);
  const widths = new Map(model?.spec.stages.map(({ name, width }) => [name, width]));
  let fed = 0;
  const recorded = passes.map((pass) => {
    const steps = placeSteps(pass, model);
    if (pass === passes.at(-1)) handleEarlyEnd(trace, steps, pass);
    const count = tokenCount(pass);
    fed += count;
    requireWithinLimit('traceTokens', fed, 'The number of tokens in the log');
    return toRecordings(steps, fed - count, count, widths);
  });
  trace.recordings = joinPasses(recorded);

  restoreColumnOrder(trace.recordings, loggedPairedHeadDim(tensors), model);
  describeCache(trace, tensors);
}

/** The node of each step of one forward pass. */
export function placeSteps(pass: LoggedTensor[], model: Blueprint | undefined): Map<string, LoggedTensor> {
  return model && !moduleRunnerOf(model.spec) ? followGraph(pass, model) : findNamedSteps(pass);
}

/** How many of a step's values belong to one of the pass's `count` tokens. */
export function rowWidth(name: string, { shape }: LoggedTensor, count: number, widths?: Map<string, number>): number {
  const hasHeadAxis = isQueryOrKey(name) || name.endsWith('.v');
  return widths?.get(name) ?? (hasHeadAxis ? valueCount(shape) / count : shape[0]);
}

/** Keys and values may be of different types, and the coarser counts. */
export function describeCache(trace: Trace, tensors: LoggedTensor[]): void {
  const caches = tensors.filter(({ name }) => /^(cache_[kv]_l\d|[kv]_cache_view-)/.test(name));
  const types = [...new Set(caches.map(({ type }) => type.toUpperCase()))];
  const unknown = types.find((type) => !canDecode(type));
  if (unknown) {
    const message = `The KV cache is ${unknown}, whose rounding is not known. Capture again without -ctk and -ctv.`;
    throw new FaultlineError('unsupported-type', message, { type: unknown });
  }
  const [coarsest = 'F16'] = types.sort((a, b) => storageNoise(b) - storageNoise(a));
  trace.metadata.kvPrecision = parsePrecision(coarsest) ?? 'f16';
  if (isQuantized(coarsest)) trace.metadata.kvStorage = coarsest;
}

/** Null for a processor that adds in F32. */
export function backendOf(backends: Set<string>, messages: string[]): string | null {
  const device = [...backends].find((name) => !/^(CPU|BLAS|AMX)$/.test(name));
  return device ?? (messages.some((line) => line.includes('FP16_VA = 1')) ? 'Arm' : null);
}

/** llama.cpp stops at the first NaN, and often exits before its log is written out. */
function handleEarlyEnd(trace: Trace, steps: Map<string, LoggedTensor>, pass: LoggedTensor[]): void {
  if (steps.get('logits')?.values.size) return;
  const last = pass[pass.length - 1];
  const lastStep = [...steps.keys()].at(-1);
  if (!Number.isNaN(last.sum)) {
    // A bias may still have been due.
    const unfinished = pass.slice(-2).findLast((node) => node === steps.get(lastStep ?? ''));
    for (const [name, node] of steps) if (node === unfinished) steps.delete(name);
    const what = `The log stops at ${last.name}, before the logits: llama.cpp can exit before it has written everything.`;
    const next = 'Capture again for the rest.';
    if (steps.has('final_norm')) addNote(trace, `${what} ${next}`);
    else setAside(trace, { what, next });
    return;
  }
  addNote(trace, `llama.cpp stopped at ${last.name}, which holds NaN.${originOfNan(pass)}`);
  const reached = lastStep === undefined || steps.get(lastStep) === last ? null : nextBoundary(lastStep, last);
  const hiddenSize = steps.get('embeddings')?.shape[0];
  if (!reached || !hiddenSize) return;
  steps.set(reached, { ...last, shape: [hiddenSize, tokenCount(pass), 1, 1], values: new Map() });
  addNote(trace, `That NaN is counted at ${reached}, which is computed from it.`);
}

/** What made the pass's last node, and where its operand was already infinite. */
function originOfNan(pass: LoggedTensor[]): string {
  const { op, sources } = pass[pass.length - 1];
  const isInfinite = ({ sum = 0 }: LoggedTensor): boolean => Math.abs(sum) === Infinity;
  const operands = sources.flatMap((source) => pass.slice(0, -1).findLast(({ name }) => name === source) ?? []);
  const overflowed = operands.find(isInfinite);
  const made = op && sources.length > 0 ? ` It is the ${op} of ${list(sources)}.` : '';
  return made + (overflowed ? ` ${overflowed.name} holds infinity.` : '');
}

/** The first boundary that is computed from `node`, which comes after the step `name`. */
function nextBoundary(name: string, node: LoggedTensor): string | null {
  const { step = '', layer = null } = parseStepName(name) ?? {};
  if (step === 'embeddings' || step === 'layer_output') {
    const following = layer === null ? 0 : layer + 1;
    const isInIt = [node.name, ...node.sources].some(
      (each) => each.endsWith(`-${following}`) || each.startsWith(`blk.${following}.`),
    );
    return isInIt ? `layers.${following}.layer_output` : null;
  }
  if (/^([qk]_|v$|input_norm)/.test(step)) return `layers.${layer}.attention_output`;
  if (/^ffn_(input|gate|up)/.test(step)) return `layers.${layer}.ffn_output`;
  if (step === 'ffn_output') return `layers.${layer}.layer_output`;
  if (step === 'attention_output' || step === 'attention_residual') return `layers.${layer}.ffn_input`;
  return boundaryOf(step) === step ? null : `layers.${layer}.${boundaryOf(step)}`;
}

function toRecordings(
  steps: Map<string, LoggedTensor>,
  firstToken: number,
  count: number,
  widths?: Map<string, number>,
): Map<string, Recording> {
  const recordings = new Map<string, Recording>();
  const rows = consecutiveRows(firstToken, count);
  for (const [name, tensor] of steps) {
    const width = rowWidth(name, tensor, count, widths);
    const rowCount = valueCount(tensor.shape) / width;
    // From the last layer's FFN on, only the last token is computed.
    const fits = Number.isInteger(width) && (rowCount === count || rowCount === 1);
    if (fits && count > 0 && (tensor.values.size > 0 || Number.isNaN(tensor.sum))) {
      recordings.set(name, toRecording(tensor, width, rows.slice(-rowCount)));
    }
  }
  return recordings;
}

function toRecording({ values, resolution, sum }: LoggedTensor, width: number, rows: number[]): SampledRecording {
  const samples = [...values].map(([index, value]) => ({
    token: rows[Math.floor(index / width)],
    dim: index % width,
    value,
  }));
  return { kind: 'sampled', width, rows, samples, resolution, ...(sum === undefined ? {} : { summary: { sum } }) };
}

/** The hook names tensors by module, as in `model.layers.0.mlp_out`. Only a first pass is read. */
function readHookTensors(trace: Trace, tensors: LoggedTensor[], spec: ModelSpec | undefined): void {
  const guesses = guessFromNames(
    tensors.map(({ name }) => name),
    spec,
  );
  const steps = new Map<string, LoggedTensor>();
  for (const tensor of tensors) {
    const step = guesses.get(tensor.name);
    if (step && step !== 'tokens' && !steps.has(step)) steps.set(step, tensor);
  }
  const count = trace.tokens?.length ?? [...steps.values()].at(0)?.shape[1] ?? 0;
  requireWithinLimit('traceTokens', count, 'The number of tokens in the log');
  trace.recordings = toRecordings(
    new Map([...steps].filter(([, { shape }]) => shape[1] === count || shape[1] === 1)),
    0,
    count,
  );
}

/** Builds from before August 2025 add up only the values that they print. Such a sum says nothing more. */
function sumsOnlyPrinted(tensors: LoggedTensor[]): boolean {
  const partial = tensors.filter(({ values, shape, sum }) => sum && values.size > 0 && values.size < valueCount(shape));
  const explained = partial.filter(({ values, resolution, sum = 0 }) => {
    const printed = [...values.values()].reduce((total, value) => total + value, 0);
    return Math.abs(printed - sum) <= values.size * resolution + 1e-5 * Math.abs(sum);
  });
  return explained.length > partial.length / 2;
}
