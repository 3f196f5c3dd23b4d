import { FaultlineError } from '../errors.ts';
import type { ArtifactLocation } from '../formats/artifact.ts';
import { readStart, type ByteSource } from '../formats/byte-source.ts';
import { listTopLevel } from '../formats/file-names.ts';
import { looksLikeGguf } from '../formats/gguf/header.ts';
import { parseStrictJson } from '../formats/read-json.ts';
import { looksLikeSafetensors, readSafetensorsHeader } from '../formats/safetensors/header.ts';
import { decodeText, readText } from '../formats/text.ts';
import type { Task } from '../task.ts';
import { isReadAsTraceFile, readTraceFile } from '../trace/trace-file.ts';
import type { Trace } from '../trace/trace.ts';
import { listSome } from '../wording.ts';
import { importDopplerJson } from './doppler/import-json.ts';
import { proposeForDump, rowsOfDump, type DumpRow } from './dump/import-dump.ts';
import { parseNameMap } from './dump/name-map.ts';
import { openDump, type Dump } from './dump/open-dump.ts';
import type { ProposalOptions } from './dump/propose.ts';
import type { SizedProposal } from './dump/sized-proposal.ts';
import { importLlamaCppLog } from './llama-cpp/import-log.ts';
import { looksLikeTensorLog } from './llama-cpp/parse-log.ts';
import { importSavedLogits, savedLogitsStems, stemOfSavedLogits } from './llama-cpp/saved-logits.ts';

export { parseNameMap };

export interface ImportOptions extends Omit<ProposalOptions, 'nameMap'> {
  /** A NameMap. It is checked here, so it may come straight from the user. */
  nameMap?: unknown;
}

/**
 * Reads what any runtime left behind, told by its content. Null where it is not a trace: a model, say. A dump whose
 * tensors all go unplaced is the error `name-map-needed`, with our `proposal` in its details.
 */
export async function importTrace(
  location: ArtifactLocation,
  options: ImportOptions = {},
  task: Task = {},
): Promise<Trace | null> {
  return (await recognize(location))?.(options, task) ?? null;
}

/** Whether `importTrace` would take it, without reading its tensors. */
export async function isTrace(location: ArtifactLocation): Promise<boolean> {
  return (await recognize(location)) !== null;
}

type Importer = (options: ImportOptions, task: Task) => Promise<Trace | null> | Trace | null;

async function recognize(location: ArtifactLocation): Promise<Importer | null> {
  const source = location.file === undefined ? null : await location.folder.open(location.file);
  const start = source ? await readStart(source) : new Uint8Array(0);
  if (looksLikeGguf(start)) return null;
  if (source && (await isTraceFile(source, start))) return () => readTraceFile(source);
  const dump = await openDump(location);
  if (dump) return (options, task) => importDump(dump, checked(options), task);
  const stem = await findSavedLogits(location);
  if (stem !== undefined) return () => importSavedLogits(location.folder, stem);
  return source && isText(start) ? recognizeText(source) : null;
}

/** A trace file with other names in it, or with a batch, is read as a dump. */
async function isTraceFile(source: ByteSource, start: Uint8Array): Promise<boolean> {
  const header = looksLikeSafetensors(start) && (await readSafetensorsHeader(source).catch(() => null));
  return !!header && isReadAsTraceFile(header);
}

async function importDump(dump: Dump, options: ProposalOptions, task: Task): Promise<Trace> {
  const rows = await rowsOfDump(dump, options.nameMap);
  if (rows.length === 1) return rows[0].read(options, task);
  const message = `${dump.name} holds a batch of ${rows.length} sequences, which only a diagnosis's candidate may. Save one of them.`;
  throw new FaultlineError('ambiguous-trace', message);
}

/** The sequences of a dump that holds several. Null for anything else. */
export async function batchRows(location: ArtifactLocation, nameMap?: unknown): Promise<DumpRow[] | null> {
  const source = location.file === undefined ? null : await location.folder.open(location.file);
  const dump = source && (await isTraceFile(source, await readStart(source))) ? null : await openDump(location);
  const rows = dump && (await rowsOfDump(dump, checked({ nameMap }).nameMap));
  return rows && rows.length > 1 ? rows : null;
}

/** Whether both are dumps, with the same names and shapes. */
export async function areTwinDumps(one: ArtifactLocation, other: ArtifactLocation): Promise<boolean> {
  const contentsOf = async (location: ArtifactLocation): Promise<string | undefined> =>
    (await openDump(location))?.arrays
      .map(({ name, shape }) => `${name} ${shape.join()}`)
      .sort()
      .join('\n');
  const contents = await contentsOf(one);
  return contents !== undefined && contents === (await contentsOf(other));
}

/** Our guess at each tensor of a dump, with the reasons. Null where it is not a dump. */
export async function proposeNameMap(
  location: ArtifactLocation,
  options: ImportOptions = {},
  task: Task = {},
): Promise<SizedProposal | null> {
  const dump = await openDump(location);
  return dump && proposeForDump(dump, checked(options), task);
}

function checked(options: ImportOptions): ProposalOptions {
  return { ...options, nameMap: options.nameMap ? parseNameMap(options.nameMap) : undefined };
}

async function findSavedLogits({ folder, file }: ArtifactLocation): Promise<string | undefined> {
  if (file !== undefined) {
    const stem = stemOfSavedLogits(file);
    return stem !== file && (await folder.open(`${stem}-tokens.bin`)) ? stem : undefined;
  }
  const names = await listTopLevel(folder);
  const stems = names.some((name) => /\.(safetensors|gguf)$|^manifest\.json$/i.test(name))
    ? []
    : savedLogitsStems(names);
  if (stems.length <= 1) return stems[0];
  const message = `${folder.name} holds the logits of several runs: ${listSome(stems.map((stem) => `${stem}.bin`))}. Name one of those files.`;
  throw new FaultlineError('ambiguous-trace', message);
}

/** A log may hold a stray control character. A kilobyte of weights holds dozens. */
function isText(start: Uint8Array): boolean {
  // eslint-disable-next-line no-control-regex
  return start.length > 0 && (decodeText(start).match(/[\0-\x06]/g)?.length ?? 0) < 3;
}

async function recognizeText(source: ByteSource): Promise<Importer | null> {
  const text = await readText(source);
  if (looksLikeTensorLog(text)) return ({ model }) => importLlamaCppLog(text, source.name, model);
  const loadError = /error loading model: (.{1,300})/.exec(text)?.[1];
  if (loadError) {
    const message = `${source.name} holds no run, since llama.cpp could not load the model: ${loadError.trim()}.`;
    throw new FaultlineError('invalid-trace', `${message} Compare that file with its source, with check --against.`);
  }
  if (!/"(timeline|stageName|boundaryId)"/.test(text)) return null;
  // What npm or Doppler logged may stand before the JSON.
  const jsonStart = /^\s*(\{|\[\s*\{|\/[/*])/.test(text.slice(0, 1000)) ? 0 : Math.max(0, text.search(/^\{/m));
  return ({ model }) =>
    importDopplerJson(parseStrictJson(text.slice(jsonStart), source.name), source.name, model?.spec);
}
