// Which loose files of one folder make one thing. Each file ends in some group, so none is passed over unseen.
import { FaultlineError, orFailure } from '../errors.ts';
import type { Artifact, ArtifactFormat } from '../formats/artifact.ts';
import type { Folder } from '../formats/byte-source.ts';
import { numberedSet, originalName } from '../formats/file-names.ts';
import { openArtifact, standsForFolder } from '../formats/open-artifact.ts';
import type { NameMap } from '../importers/dump/name-map.ts';
import { savedLogitsStems, stemOfSavedLogits } from '../importers/llama-cpp/saved-logits.ts';
import { isChecksumFile } from '../integrity/checksum-files.ts';
import type { DroppedKind } from './dropped.ts';
import { NOT_USABLE, recognizeFile, type LooseFile } from './recognize-file.ts';

export interface FileGroup {
  kind: DroppedKind;
  /** The file that stands for the group. Without one, the folder does. */
  file?: string;
  files: string[];
  /** Of `shards`: the others, and their manifest or index. */
  moreShards?: string[];
  format?: ArtifactFormat;
  /** Whether it is a dump of .npy files. */
  isArrays?: boolean;
  nameMap?: NameMap;
  /** Why it is of no use. */
  reason?: string;
}

type ListFile = Extract<LooseFile, { is: 'list' }>;

/** The weights of one model, as far as they were given. */
interface WeightSet {
  format: ArtifactFormat;
  weights: string[];
  list?: string;
}

export async function groupFiles(folder: Folder, names: readonly string[]): Promise<FileGroup[]> {
  const files: LooseFile[] = [];
  for (const name of names.toSorted()) files.push(await recognizeFile(folder, name));
  const named = (kind: LooseFile['is']): string[] => files.filter(({ is }) => is === kind).map(({ name }) => name);

  const settings = named('settings');
  const models: FileGroup[] = [];
  for (const set of weightSets(files)) models.push(await groupOfWeights(folder, set, settings.length > 0));
  if (models.every(({ format }) => format === 'gguf')) models.push(...(await modelDescribedBy(folder, settings)));
  const withSettings = models.find(({ kind, format }) => kind === 'model' && format !== 'gguf');
  withSettings?.files.push(...settings, ...named('paper'));
  for (const record of named('record')) models.find((model) => isReadWith(model, record))?.files.push(record);

  const groups = [...models, ...traceGroups(named('array'), named('trace'))];
  const grouped = new Set(groups.flatMap((group) => group.files));
  return [...groups, ...files.filter(({ name }) => !grouped.has(name)).map(groupOfOne)];
}

/** A conversion's report and journal are found by their names: bare in a folder, or after that of a GGUF. */
function isReadWith({ format, file }: FileGroup, record: string): boolean {
  if (isChecksumFile(record)) return true;
  return record.startsWith(format === 'gguf' ? `${file}.conversion-` : 'conversion-');
}

function weightSets(files: LooseFile[]): WeightSet[] {
  const lists = files.filter((file) => file.is === 'list').toSorted((a, b) => a.name.length - b.name.length);
  const sets = new Map<string, WeightSet>();
  for (const file of files) {
    if (file.is !== 'weights' && file.is !== 'other') continue;
    const list = lists.find((each) => isListOf(each, file));
    const format = file.is === 'weights' ? file.format : list?.format;
    if (!format) continue;
    const key = list?.name ?? (format === 'rdrr' ? format : (numberedSet(originalName(file.name))?.[0] ?? file.name));
    const set = sets.get(key) ?? { format, weights: [], list: list?.name };
    set.weights.push(file.name);
    sets.set(key, set);
  }
  const unclaimed = lists.filter(({ name, listed }) => listed && !sets.has(name));
  return [...sets.values(), ...unclaimed.map(({ name, format }) => ({ format, weights: [], list: name }))];
}

/** A list that is damaged, or lacks the shard, is still the one that came with it. The check says what is wrong. */
function isListOf({ format, listed }: ListFile, file: LooseFile): boolean {
  if (listed?.includes(file.name) || listed?.includes(originalName(file.name))) return true;
  if (file.is !== 'weights' || file.format !== format) return false;
  return format === 'rdrr' || (listed === null && numberedSet(originalName(file.name)) !== null);
}

async function groupOfWeights(folder: Folder, set: WeightSet, hasSettings: boolean): Promise<FileGroup> {
  const { format, weights, list } = set;
  const files = list ? [...weights, list] : [...weights];
  // The folder stands for a model only where it was given whole, or with what describes it.
  const mayBeFolder = format !== 'gguf' && (hasSettings || list || (format === 'safetensors' && weights.length > 1));
  for (const file of [...(mayBeFolder ? [undefined] : []), list ?? weights[0]]) {
    const artifact = await orFailure(openArtifact({ folder, file }));
    if (artifact instanceof FaultlineError || artifact.format !== format || artifact.isLooseShard) continue;
    if (isWhole(artifact, set, hasSettings)) return { kind: 'model', format, file, files };
  }
  const [file, ...moreShards] = files;
  if (weights.length === 0) return { kind: 'shard-list', format, file, files };
  const isShards = format === 'rdrr' || list !== undefined || numberedSet(originalName(file)) !== null;
  return isShards ? { kind: 'shards', format, file, moreShards, files } : { kind: 'model', format, file, files };
}

/** With its settings, a model that lacks a shard is a damaged model. Without them, the shards were picked by hand. */
function isWhole({ format, shards, findings }: Artifact, { weights }: WeightSet, hasSettings: boolean): boolean {
  const names = shards.map(({ name }) => name);
  if (!weights.every((name) => names.includes(name))) return false;
  // A list, or one part of a split GGUF, stands for the files beside it on the disk.
  if (weights.length === 0) return shards.some(({ source }) => source);
  if (format === 'gguf') return weights.length === 1 || weights.length === names.length;
  const lacksNothing = weights.length === names.length && findings.every(({ code }) => code !== 'missing-shard');
  return hasSettings || lacksNothing;
}

/** A config.json that was picked alone stands for the model beside it. */
async function modelDescribedBy(folder: Folder, settings: string[]): Promise<FileGroup[]> {
  const artifact = settings.some(standsForFolder) ? await orFailure(openArtifact({ folder })) : null;
  if (!artifact || artifact instanceof FaultlineError || artifact.format !== 'safetensors') return [];
  return [{ kind: 'model', format: artifact.format, files: [] }];
}

function traceGroups(arrays: string[], traces: string[]): FileGroup[] {
  const stems = savedLogitsStems(traces);
  const sets = Map.groupBy(traces, (name) => {
    const stem = stemOfSavedLogits(name);
    return stems.includes(stem) ? `${stem}.bin` : name;
  });
  const groups = [...sets].map(([file, files]): FileGroup => ({ kind: 'trace', file, files }));
  if (arrays.length === 0) return groups;
  return [
    { kind: 'trace', file: arrays.length === 1 ? arrays[0] : undefined, files: arrays, isArrays: true },
    ...groups,
  ];
}

function groupOfOne(loose: LooseFile): FileGroup {
  const group = { file: loose.name, files: [loose.name] };
  if (loose.is === 'name-map') return { ...group, kind: 'name-map', nameMap: loose.nameMap };
  return { ...group, kind: 'other', reason: reasonFor(loose) };
}

function reasonFor(loose: LooseFile): string {
  if (loose.is === 'other') return loose.reason;
  if (loose.is === 'settings') return 'It is read only with all of the safetensors or RDRR model that it belongs to.';
  if (loose.is === 'record') {
    if (isChecksumFile(loose.name)) return 'It is read only beside the files that it lists.';
    return 'To use a conversion report that is kept apart, check the model and then choose "Compare with source".';
  }
  return loose.is === 'list' ? 'It has no list of shards that Faultline can read.' : NOT_USABLE;
}
