import { FaultlineError } from '../../errors.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import type { Model } from '../../model/model.ts';
import type { Task } from '../../task.ts';
import { Shelf } from '../../trace/shelf.ts';
import { parsePrecision, parseTraceMetadata } from '../../trace/trace-metadata.ts';
import { addNote, setAside, type DenseRecording, type Gap, type Trace } from '../../trace/trace.ts';
import { listSome } from '../../wording.ts';
import { guessKvPrecision } from '../doppler/kv-precision.ts';
import { dopplerNameMap } from '../doppler/npy-names.ts';
import { isQueryOrKey, nameProjections, unpair } from '../recordings.ts';
import { describeMisfit, fitsTokens } from './check-map.ts';
import { guessTokenCount, layoutOf, recordingOf, type RowsArray } from './layout.ts';
import { applyNameMap, invalidNameMap, unusedKeys, type NameMap, type Placement } from './name-map.ts';
import type { Dump } from './open-dump.ts';
import { settlePadding } from './padding.ts';
import { unknownRowsGap } from './partial-rows.ts';
import { propose, type NameMapProposal, type ProposalOptions, type ProposedTensor } from './propose.ts';
import { sequencesOf, type DumpSequence } from './sequences.ts';
import { sizeOf, withSizes, type SizedProposal } from './sized-proposal.ts';

/** One sequence of a dump, not yet read. */
export interface DumpRow {
  tokens: number[] | null;
  read(options: Omit<ProposalOptions, 'nameMap'>, task: Task): Promise<Trace>;
}

/** The array that holds each step. */
type Placed = Map<string, { array: RowsArray; placement: Placement }>;

export async function proposeForDump(dump: Dump, options: ProposalOptions, task: Task): Promise<SizedProposal> {
  const longest = longestOf(await sequencesOf(dump, options.nameMap), dump);
  const settled = await settlePadding(longest, options, task);
  return withSizes(await propose(settled, options, task), settled, options.model);
}

/** The rows of a batch share one placement. It is made on the longest, which has the least padding to go wrong on. */
export async function rowsOfDump(dump: Dump, nameMap?: NameMap): Promise<DumpRow[]> {
  const sequences = await sequencesOf(dump, nameMap);
  const longest = longestOf(sequences, dump);
  let shared: NameMapProposal | undefined;
  return sequences.map((sequence) => ({
    tokens: sequence.tokens,
    async read(given, task) {
      const options = { ...given, nameMap };
      const settled = await settlePadding(sequence, options, task);
      const placedOn = shared || sequence === longest ? settled : await settlePadding(longest, options, task);
      shared ??= await propose(placedOn, options, task);
      return importSequence(settled, shared, options);
    },
  }));
}

function longestOf(sequences: DumpSequence[], { name }: Dump): DumpSequence {
  const lengthOf = (sequence: DumpSequence): number => (sequence.unpadded?.sequence ?? sequence).tokens?.length ?? 0;
  const [longest] = sequences.toSorted((a, b) => lengthOf(b) - lengthOf(a));
  if (longest) return longest;
  throw new FaultlineError(
    'invalid-trace',
    `The attention mask of ${name} hides every token. Save 1 for a real token.`,
  );
}

async function importSequence(
  sequence: DumpSequence,
  proposal: NameMapProposal,
  options: ProposalOptions,
): Promise<Trace> {
  const { tensors } = proposal;
  const [firstPosition] = sequence.firstPositions;
  const names = tensors.map(({ name }) => name);
  const placed = placeSureTensors(sequence, proposal);
  const unsure = tensors.filter(({ name, isSure }) => !isSure && !sequence.withheld?.includes(name));
  const unused = unusedKeys(options.nameMap ?? {}, names);
  const strays =
    unused.length > 0 ? [`The name map has ${listSome(unused)}, which ${sequence.name} does not hold.`] : [];
  if (placed.size === 0 && (unsure.length > 0 || !sequence.tokens)) {
    const { what, next } = gapOf(unsure.length > 0 ? unsure : tensors, sequence);
    throw new FaultlineError('name-map-needed', [what, ...strays, next].join(' '), { proposal });
  }

  const trace = await readPlaced(sequence, placed, options);
  if (firstPosition > 0) {
    trace.metadata.firstPosition = firstPosition;
    addNote(trace, `The first token has position ${firstPosition}.`);
  }
  if (dopplerNameMap(names)) {
    Object.assign(trace.metadata, { runtime: 'Doppler', kvPrecision: guessKvPrecision(trace.recordings) });
  }
  for (const note of [...sequence.notes, ...notesOn(proposal, options.nameMap), ...strays]) addNote(trace, note);
  for (const gap of sequence.gaps) setAside(trace, gap);
  if (unsure.length > 0) setAside(trace, gapOf(unsure, sequence));
  return trace;
}

function placeSureTensors({ arrays }: DumpSequence, { tensors }: NameMapProposal): Placed {
  const placed: Placed = new Map();
  for (const [index, { name, placement, isSure }] of tensors.entries()) {
    if (!placement || !isSure) continue;
    const rival = placed.get(placement.step)?.array.name;
    if (rival !== undefined) {
      throw invalidNameMap(`both "${rival}" and "${name}" map to ${placement.step}. Set one of them to null`);
    }
    placed.set(placement.step, { array: arrays[index], placement });
  }
  placed.delete('tokens');
  return placed;
}

function gapOf(unplaced: ProposedTensor[], { name: file }: DumpSequence): Gap {
  const names = unplaced.map(({ name }) => name);
  const what = `Faultline cannot tell the boundary of ${listSome(names)} in ${file}.`;
  const advised = unplaced.find(({ next }) => next);
  if (advised?.next) return { what: `${what} ${advised.reason}`, next: advised.next };
  // An example of nulls, followed as it stands, would give a match by leaving the evidence out.
  const example = Object.fromEntries(
    unplaced.slice(0, 3).map(({ name, placement }) => [name, placement?.step ?? 'BOUNDARY']),
  );
  return {
    what,
    next: `Give a name map, such as ${JSON.stringify(example)}, with each one's boundary, or null to leave it out.`,
  };
}

function notesOn({ tensors }: NameMapProposal, nameMap: NameMap = {}): string[] {
  const stated = applyNameMap(
    nameMap,
    tensors.map(({ name }) => name),
  );
  const renamed = tensors.filter(({ name, placement, isSure }) => isSure && placement && placement.step !== name);
  const readAs = (isInferred: boolean): string[] =>
    renamed
      .filter((tensor) => (tensor.isInferred ?? false) === isInferred)
      .map(({ name, placement }) => `${name} as ${placement?.step}`);
  const leftOut = [...stated].flatMap(([name, placement]) => (placement ? [] : [name]));
  const lists: [string[], (list: string) => string][] = [
    [readAs(false), (list) => `Read ${list}.`],
    [readAs(true), (list) => `By their names, widths and neighbours, since their values differ, read ${list}.`],
    [leftOut, (list) => `The name map leaves out ${list}.`],
  ];
  return lists.flatMap(([items, sentence]) => (items.length > 0 ? [sentence(listSome(items))] : []));
}

async function readPlaced(sequence: DumpSequence, placed: Placed, { model, hasTwin }: ProposalOptions): Promise<Trace> {
  const { name, tokens, arrays } = sequence;
  const trace: Trace = { tokens, recordings: new Map(), metadata: parseTraceMetadata(sequence.metadata, name) };
  const tokenCount = tokens?.length ?? guessTokenCount(arrays);
  requireWithinLimit('traceTokens', tokenCount, `The number of tokens in ${name}`);
  const shelf = new Shelf();
  for (const [step, { array, placement }] of placed) {
    if (sequence.withheld?.includes(array.name)) continue;
    const rowCount = layoutOf(array, tokenCount)?.rowCount ?? tokenCount;
    if ((array.firstRow ?? placement.firstRow) === undefined && rowCount > 1 && rowCount < tokenCount && !hasTwin) {
      setAside(trace, unknownRowsGap(array, tokenCount));
      continue;
    }
    trace.recordings.set(step, await readRecording(array, placement, tokenCount, { trace, model, shelf }));
    // Values stored in a narrow type are no better than it, whatever they were computed in.
    const stored = parsePrecision(array.dtype) ?? 'f32';
    if (stored !== 'f32' && (trace.metadata.precision ?? 'f32') === 'f32') trace.metadata.precision = stored;
  }
  nameProjections(trace.recordings, model?.spec);
  return trace;
}

async function readRecording(
  array: RowsArray,
  placement: Placement,
  tokenCount: number,
  { trace, model, shelf }: { trace: Trace; model: Model | undefined; shelf: Shelf },
): Promise<DenseRecording> {
  const { step, pairing } = placement;
  const firstRow = array.firstRow ?? placement.firstRow;
  const layout = layoutOf(array, tokenCount);
  if (!layout || !fitsTokens(sizeOf(array, tokenCount), placement, tokenCount)) {
    throw invalidNameMap(`"${array.name}" is ${describeMisfit(array, placement, tokenCount)}`);
  }
  const isLastRow = firstRow === undefined && layout.rowCount === 1 && tokenCount > 1;
  if (isLastRow) {
    addNote(trace, "A tensor of one row was taken as the last token's. A name map's firstRow can say otherwise.");
  }
  const first = firstRow ?? tokenCount - layout.rowCount;
  const recording = await recordingOf(array, layout, first, shelf);
  if (pairing !== 'adjacent' || !isQueryOrKey(step)) return recording;

  const headDim =
    model?.spec.stages.find(({ name }) => name === step)?.headDim ??
    (array.shape.at(-1) === layout.width ? undefined : array.shape.at(-1));
  if (headDim && headDim % 2 === 0 && layout.width % headDim === 0) return unpair(recording, headDim);
  throw invalidNameMap(
    `"${array.name}" cannot be reordered without the size of a head. Name the model, or save it as [tokens, heads, size]`,
  );
}
