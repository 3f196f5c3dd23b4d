import { FaultlineError } from '../../../errors.ts';
import { listSome } from '../../../formats/file-names.ts';
import { requireWithinLimit } from '../../../formats/limits.ts';
import { isFloatArray, type PlainArray } from '../../../formats/plain-array.ts';
import { formatShape } from '../../../formats/shape.ts';
import type { Model } from '../../../model/model.ts';
import type { Task } from '../../../task.ts';
import { addNote, firstRowOf, readTokens, requireTraceFits } from '../../trace-file.ts';
import { parsePrecision, parseTraceMetadata } from '../../trace-metadata.ts';
import { denseRecording, type DenseRecording, type Trace } from '../../trace.ts';
import { guessKvPrecision } from '../doppler/kv-precision.ts';
import { dopplerNameMap } from '../doppler/npy-names.ts';
import { isQueryOrKey, nameProjections, unpair } from '../recordings.ts';
import { guessTokenCount, layoutOf, readRows } from './layout.ts';
import { applyNameMap, invalidNameMap, type NameMap, type Placement } from './name-map.ts';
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

export async function importDump(dump: Dump, options: DumpOptions, task: Task): Promise<Trace> {
  const proposal = await proposeForDump(dump, options, task);
  const placed = new Map<string, { array: PlainArray; placement: Placement }>();
  for (const [index, { name, placement, isSure }] of proposal.tensors.entries()) {
    if (!placement || !isSure) continue;
    const rival = placed.get(placement.step);
    if (rival)
      throw invalidNameMap(
        `both "${rival.array.name}" and "${name}" map to ${placement.step}. Set one of them to null`,
      );
    placed.set(placement.step, { array: dump.arrays[index], placement });
  }
  const unsure = proposal.tensors
    .filter(({ isSure }, index) => !isSure && isFloatArray(dump.arrays[index]))
    .map(({ name }) => name);
  requireEnoughPlaced(dump, proposal, [...placed.keys()], unsure, options);

  const tokenArray = placed.get('tokens')?.array;
  placed.delete('tokens');
  const trace: Trace = {
    tokens: tokenArray ? await readTokens(tokenArray, dump.name) : null,
    recordings: new Map(),
    metadata: parseTraceMetadata(dump.metadata, dump.name),
  };
  const tokenCount = trace.tokens?.length ?? guessTokenCount(dump.arrays);
  requireWithinLimit('traceTokens', tokenCount, `The number of tokens in ${dump.name}`);
  for (const [step, { array, placement }] of placed)
    trace.recordings.set(step, await readRecording(array, placement, tokenCount, trace, options.model));
  nameProjections(trace.recordings, options.model?.spec);

  // Values stored in a narrow type are no better than it, whatever they were computed in.
  const narrow = [...placed.values()]
    .map(({ array }) => parsePrecision(array.dtype))
    .find((type) => type === 'f16' || type === 'bf16');
  if (narrow && (trace.metadata.precision ?? 'f32') === 'f32') trace.metadata.precision = narrow;
  if (dopplerNameMap(dump.arrays.map(({ name }) => name)))
    Object.assign(trace.metadata, { runtime: 'Doppler', kvPrecision: guessKvPrecision(trace.recordings) });
  const renamed = [...placed]
    .filter(([step, { array }]) => step !== array.name)
    .map(([step, { array }]) => `${array.name} as ${step}`);
  if (renamed.length > 0) addNote(trace, `Read ${listSome(renamed)}.`);
  if (unsure.length > 0)
    addNote(trace, `Left out as unsure: ${listSome(unsure)}. With a name map, they may show an earlier divergence.`);
  return trace;
}

/** Tensors that go unplaced because their values are odd may be the wrong ones. The rest alone would give a false match. */
function requireEnoughPlaced(
  dump: Dump,
  proposal: NameMapProposal,
  steps: string[],
  unsure: string[],
  { model, nameMap }: DumpOptions,
): void {
  const ends = ['logits', 'final_norm', `layers.${(model?.spec.layers.length ?? 0) - 1}.layer_output`];
  const hasTensor = steps.some((step) => step !== 'tokens');
  if (hasTensor && (unsure.length === 0 || nameMap || ends.some((step) => steps.includes(step)))) return;
  if (!hasTensor && unsure.length === 0 && steps.length > 0) return;
  const guesses = proposal.tensors.filter(({ placement, isSure }) => placement && !isSure).slice(0, 3);
  const example = Object.fromEntries(
    guesses.length > 0
      ? guesses.map(({ name, placement }) => [name, placement?.step])
      : [[unsure[0] ?? dump.arrays[0].name, 'layers.0.layer_output']],
  );
  const problem = `Faultline cannot tell what ${unsure.length > 0 ? listSome(unsure) : 'the tensors'} in ${dump.name} ${unsure.length === 1 ? 'is' : 'are'}`;
  throw new FaultlineError(
    'name-map-needed',
    `${problem}. Give a name map, such as --name-map '${JSON.stringify(example)}', with null for a tensor to leave out.`,
    { proposal },
  );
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
  if (isLastRow)
    addNote(trace, "A tensor of one row was taken as the last token's. A name map's firstRow can say otherwise.");
  const first = firstRow ?? (isLastRow ? tokenCount - 1 : firstRowOf(step, layout.rowCount, trace));
  const recording = denseRecording(await readRows(array, layout), layout.width, first);
  if (pairing !== 'adjacent' || !isQueryOrKey(step)) return recording;

  const headDim = model?.spec.headDim ?? (array.shape.at(-1) === layout.width ? undefined : array.shape.at(-1));
  if (headDim && headDim % 2 === 0 && layout.width % headDim === 0) return unpair(recording, headDim);
  throw invalidNameMap(
    `"${array.name}" cannot be reordered without the size of a head. Name the model, or save it as [tokens, heads, size]`,
  );
}
