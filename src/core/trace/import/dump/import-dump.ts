import { FaultlineError } from '../../../errors.ts';
import { requireWithinLimit } from '../../../formats/limits.ts';
import { isFloatArray, type PlainArray } from '../../../formats/plain-array.ts';
import { formatShape } from '../../../formats/shape.ts';
import type { Model } from '../../../model/model.ts';
import type { Task } from '../../../task.ts';
import { listSome } from '../../../wording.ts';
import { firstRowOf, readTokens, requireTraceFits } from '../../trace-file.ts';
import { parsePrecision, parseTraceMetadata } from '../../trace-metadata.ts';
import { addNote, denseRecording, type DenseRecording, type Trace } from '../../trace.ts';
import { guessKvPrecision } from '../doppler/kv-precision.ts';
import { dopplerNameMap } from '../doppler/npy-names.ts';
import { isQueryOrKey, nameProjections, unpair } from '../recordings.ts';
import { guessTokenCount, layoutOf, readRows } from './layout.ts';
import { applyNameMap, invalidNameMap, unusedKeys, type NameMap, type Placement } from './name-map.ts';
import type { Dump } from './open-dump.ts';
import { propose, type NameMapProposal, type ProposalOptions } from './propose.ts';

export interface DumpOptions extends ProposalOptions {
  /** Wins over our own guesses, for the tensors that it names. */
  nameMap?: NameMap;
}

export async function proposeForDump(dump: Dump, options: DumpOptions, task: Task): Promise<NameMapProposal> {
  requireTraceFits(dump.arrays, dump.name);
  const names = dump.arrays.map(({ name }) => name);
  const stated = new Map(
    [dopplerNameMap(names), options.nameMap].flatMap((map) => [...applyNameMap(map ?? {}, names)]),
  );
  return propose(dump, stated, options, task);
}

/** The array that holds each step, or `tokens`. */
type Placed = Map<string, { array: PlainArray; placement: Placement }>;

export async function importDump(dump: Dump, options: DumpOptions, task: Task): Promise<Trace> {
  const { model, nameMap = {} } = options;
  const names = dump.arrays.map(({ name }) => name);
  const proposal = await proposeForDump(dump, options, task);
  const placed = placeSureTensors(dump, proposal);
  const unsure = names.filter((_, index) => !proposal.tensors[index].isSure && isFloatArray(dump.arrays[index]));
  const unused = unusedKeys(nameMap, names);
  const isUsersChoice = Object.keys(nameMap).length > 0 && unused.length === 0;
  // Tensors that go unplaced because their values are odd may be the wrong ones, and the rest would give a false match.
  const ends = ['logits', 'final_norm', `layers.${(model?.spec.layers.length ?? 0) - 1}.layer_output`];
  const isCovered = unsure.length === 0 || isUsersChoice || ends.some((step) => placed.has(step));
  if (placed.size === 0 || !isCovered) throw nameMapNeeded(dump, proposal, unsure.length > 0 ? unsure : names, unused);

  const trace = await readPlaced(dump, placed, model);
  if (dopplerNameMap(names)) {
    Object.assign(trace.metadata, { runtime: 'Doppler', kvPrecision: guessKvPrecision(trace.recordings) });
  }
  const renamed = [...placed].flatMap(([step, { array }]) => (step === array.name ? [] : [`${array.name} as ${step}`]));
  if (renamed.length > 0) addNote(trace, `Read ${listSome(renamed)}.`);
  if (unsure.length > 0) {
    addNote(trace, `Left out as unsure: ${listSome(unsure)}. With a name map, they may show an earlier divergence.`);
  }
  if (unused.length > 0) addNote(trace, `The name map has ${listSome(unused)}, which ${dump.name} does not hold.`);
  return trace;
}

function placeSureTensors({ arrays }: Dump, { tensors }: NameMapProposal): Placed {
  const placed: Placed = new Map();
  for (const [index, { name, placement, isSure }] of tensors.entries()) {
    if (!placement || !isSure) continue;
    const rival = placed.get(placement.step)?.array.name;
    if (rival !== undefined) {
      throw invalidNameMap(`both "${rival}" and "${name}" map to ${placement.step}. Set one of them to null`);
    }
    placed.set(placement.step, { array: arrays[index], placement });
  }
  return placed;
}

function nameMapNeeded(dump: Dump, proposal: NameMapProposal, unplaced: string[], unused: string[]): FaultlineError {
  const guesses = proposal.tensors.flatMap(({ name, placement, isSure }) =>
    placement && !isSure ? [[name, placement.step]] : [],
  );
  const example = Object.fromEntries(
    guesses.length > 0 ? guesses.slice(0, 3) : [[unplaced[0], 'layers.0.layer_output']],
  );
  const sentences = [
    `Faultline cannot tell the boundary of ${listSome(unplaced)} in ${dump.name}.`,
    ...(unused.length > 0 ? [`The name map has ${listSome(unused)}, which the dump does not hold.`] : []),
    `Give a name map, such as --name-map '${JSON.stringify(example)}', with null for a tensor to leave out.`,
  ];
  return new FaultlineError('name-map-needed', sentences.join(' '), { proposal });
}

async function readPlaced(dump: Dump, placed: Placed, model: Model | undefined): Promise<Trace> {
  const tokenArray = placed.get('tokens')?.array;
  const tokens = tokenArray ? await readTokens(tokenArray, dump.name) : null;
  const trace: Trace = { tokens, recordings: new Map(), metadata: parseTraceMetadata(dump.metadata, dump.name) };
  const tokenCount = tokens?.length ?? guessTokenCount(dump.arrays);
  requireWithinLimit('traceTokens', tokenCount, `The number of tokens in ${dump.name}`);
  for (const [step, { array, placement }] of placed) {
    if (step === 'tokens') continue;
    trace.recordings.set(step, await readRecording(array, placement, tokenCount, trace, model));
    // Values stored in a narrow type are no better than it, whatever they were computed in.
    const stored = parsePrecision(array.dtype) ?? 'f32';
    if (stored !== 'f32' && (trace.metadata.precision ?? 'f32') === 'f32') trace.metadata.precision = stored;
  }
  nameProjections(trace.recordings, model?.spec);
  return trace;
}

async function readRecording(
  array: PlainArray,
  placement: Placement,
  tokenCount: number,
  trace: Trace,
  model: Model | undefined,
): Promise<DenseRecording> {
  const { step, pairing, firstRow } = placement;
  const layout = layoutOf(array, tokenCount);
  if (!layout || (firstRow ?? 0) + layout.rowCount > tokenCount) {
    throw invalidNameMap(
      `"${array.name}" is ${array.dtype} ${formatShape(array.shape)}, which does not fit ${step} for ${tokenCount} tokens`,
    );
  }
  const isLastRow = firstRow === undefined && layout.rowCount === 1 && tokenCount > 1;
  if (isLastRow) {
    addNote(trace, "A tensor of one row was taken as the last token's. A name map's firstRow can say otherwise.");
  }
  const first = firstRow ?? (isLastRow ? tokenCount - 1 : firstRowOf(step, layout.rowCount, trace));
  const recording = denseRecording(await readRows(array, layout), layout.width, first);
  if (pairing !== 'adjacent' || !isQueryOrKey(step)) return recording;

  const headDim = model?.spec.headDim ?? (array.shape.at(-1) === layout.width ? undefined : array.shape.at(-1));
  if (headDim && headDim % 2 === 0 && layout.width % headDim === 0) return unpair(recording, headDim);
  throw invalidNameMap(
    `"${array.name}" cannot be reordered without the size of a head. Name the model, or save it as [tokens, heads, size]`,
  );
}
