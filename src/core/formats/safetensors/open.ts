import { listSome } from '../../wording.ts';
import type { ArtifactLocation, SafetensorsArtifact, StoredTensor } from '../artifact.ts';
import { sliceSource, type ByteSource, type Folder } from '../byte-source.ts';
import { checkCompanions, COMPANION_FILES } from '../companions.ts';
import {
  errorFinding,
  findOverlaps,
  missingShard,
  notAModelFile,
  readIfIntact,
  readOrReport,
  surplusBytes,
  truncatedFile,
  wrongByteCount,
} from '../damage.ts';
import {
  hasExtension,
  listTopLevel,
  numberedSet,
  originalName,
  requireInsideFolder,
  severalModels,
} from '../file-names.ts';
import type { Finding } from '../finding.ts';
import { fieldsOf } from '../json.ts';
import { requireWithinLimit } from '../limits.ts';
import { readJsonObject } from '../read-json.ts';
import { impliedSize, readSafetensorsHeader, type SafetensorsHeader } from './header.ts';

export const SINGLE_FILE = 'model.safetensors';
export const USUAL_INDEX = 'model.safetensors.index.json';

/** The file of each tensor. */
type WeightMap = Map<string, string>;

/** Also the index of a variant: model.safetensors.index.fp16.json. */
export function isSafetensorsIndex(name: string): boolean {
  return /\.safetensors\.index(\.\w+)?\.json$/i.test(name);
}

/** `namedIndex` picks a variant, where the folder holds several. */
export async function openSafetensors(
  { folder, file }: ArtifactLocation,
  namedIndex?: string,
): Promise<SafetensorsArtifact> {
  const names = await listTopLevel(folder);
  const indexFile = namedIndex ?? (await chooseIndex({ folder, file }, names));
  const artifact: SafetensorsArtifact = {
    format: 'safetensors',
    name: file === undefined || file === SINGLE_FILE ? folder.name : file,
    folder,
    shards: [],
    isLooseShard: false,
    tensors: new Map(),
    findings: [],
    config: null,
    indexFile,
  };
  const { findings } = artifact;
  const indexSource = indexFile === null ? null : await folder.open(indexFile);
  const weightMap = indexSource && (await readOrReport(indexSource, findings, readWeightMap));
  const tensorsByFile = Map.groupBy(weightMap?.keys() ?? [], (tensor) => weightMap?.get(tensor) ?? '');
  const indexed = [...tensorsByFile.keys()].sort();
  const present = names.filter((name) => hasExtension(name, '.safetensors'));

  let shardNames = weightMap ? indexed : guessShards(present);
  if (file !== undefined) {
    const listedName = indexed.includes(file) ? file : originalName(file);
    const set = indexed.includes(listedName) ? indexed : (numberedSet(listedName) ?? []);
    artifact.isLooseShard = set.length > 1;
    if (artifact.isLooseShard) artifact.notGiven = set.filter((name) => name !== listedName);
    tensorsByFile.set(file, tensorsByFile.get(listedName) ?? []);
    shardNames = [file];
  }
  const isListed = weightMap !== null && file === undefined;
  const held: string[][] = [];
  for (const name of shardNames) held.push(await addShard(artifact, name, new Set(tensorsByFile.get(name)), isListed));
  const isNumbered = shardNames.length > 1 && numberedSet(shardNames[0]) !== null;
  // Files that only share a folder are one model if no tensor is in two of them.
  if (!indexSource && !isNumbered && new Set(held.flat()).size < held.flat().length) {
    throw severalModels(folder, shardNames);
  }

  const configSource = await folder.open('config.json');
  if (!artifact.isLooseShard) {
    artifact.config = configSource && (await readOrReport(configSource, findings, readJsonObject));
    await checkCompanions(folder, COMPANION_FILES, findings);
  }
  if (file === undefined) {
    if (!indexSource && isNumbered) findings.push(missingIndex(configSource !== null));
    const strays = present.filter((name) => !shardNames.includes(name));
    findings.push(...(await findStrays(artifact, strays, weightMap, names.filter(isSafetensorsIndex))));
  }
  return artifact;
}

/** The index that lists the shard, or else that of the folder's usual model. */
async function chooseIndex({ folder, file }: ArtifactLocation, names: string[]): Promise<string | null> {
  const variants = names.filter((name) => isSafetensorsIndex(name) && name !== USUAL_INDEX);
  const usual = names.includes(USUAL_INDEX) ? [USUAL_INDEX] : [];
  if (file !== undefined && variants.length > 0) {
    for (const index of [...usual, ...variants]) if ((await filesListedBy(folder, index)).includes(file)) return index;
  }
  if (usual.length > 0) return USUAL_INDEX;
  return names.includes(SINGLE_FILE) ? null : (variants[0] ?? null);
}

async function filesListedBy(folder: Folder, index: string): Promise<string[]> {
  return [...new Set((await readIfIntact(folder, index, readWeightMap))?.values())];
}

export async function readWeightMap(source: ByteSource): Promise<WeightMap> {
  const { weight_map: listed } = await readJsonObject(source);
  const entries = Object.entries(fieldsOf(listed));
  requireWithinLimit('tensorCount', entries.length, `The number of tensors in ${source.name}`);
  if (entries.length === 0 || entries.some(([, file]) => typeof file !== 'string')) {
    throw notAModelFile(source.name, 'a valid index', 'it needs a weight_map from tensor names to file names');
  }
  const weightMap = new Map(entries.map(([tensor, file]) => [tensor, requireInsideFolder(file as string)]));
  requireWithinLimit('shardCount', new Set(weightMap.values()).size, `The number of shards in ${source.name}`);
  return weightMap;
}

/** The model's files, where no index lists them. */
function guessShards(present: string[]): string[] {
  if (present.includes(SINGLE_FILE)) return [SINGLE_FILE];
  return present.map(numberedSet).find((set) => set !== null) ?? present;
}

/** Without a config beside them, the shards are taken to have been picked by hand. */
function missingIndex(hasConfig: boolean): Finding {
  const message = `There are numbered shards but no ${USUAL_INDEX}, which is written last. Download it, or save the model again.`;
  return { code: 'interrupted-conversion', severity: hasConfig ? 'error' : 'warning', message, file: USUAL_INDEX };
}

/** `promised` holds the tensors that the index puts in this shard. Gives the names of those that it does hold. */
async function addShard(
  artifact: SafetensorsArtifact,
  name: string,
  promised: Set<string>,
  isListed: boolean,
): Promise<string[]> {
  const { findings, tensors } = artifact;
  const source = await artifact.folder.open(name, { isListed });
  artifact.shards.push({ name, source });
  if (!source) {
    const withoutIndex = numberedSet(name) ? "the other shards' numbering" : 'the folder';
    findings.push(missingShard(name, artifact.indexFile ?? withoutIndex));
    return [];
  }
  const header = await readOrReport(source, findings, readSafetensorsHeader);
  if (!header) return [];
  if (header.metadata.format === 'mlx') artifact.isMlx = true;

  for (const tensor of readTensors(source, header, findings)) {
    if (!tensors.has(tensor.name) || promised.has(tensor.name)) tensors.set(tensor.name, tensor);
  }
  const held = new Set(header.entries.map((entry) => entry.name));
  const absent = [...promised].filter((tensor) => !held.has(tensor));
  if (absent.length > 0) {
    const message = `${name} lacks ${listSome(absent)}, which the index puts there. Revisions may be mixed: download all files again.`;
    findings.push(errorFinding('missing-tensor', name, message, absent[0]));
  }
  return [...held];
}

function readTensors(
  source: ByteSource,
  { entries, dataOffset }: SafetensorsHeader,
  findings: Finding[],
): StoredTensor[] {
  const file = source.name;
  const findingsBefore = findings.length;
  const end = entries.reduce((furthest, { offset, size }) => Math.max(furthest, offset + size), dataOffset);
  if (end > source.size) findings.push(truncatedFile(source, end));

  const tensors: StoredTensor[] = [];
  for (const entry of entries) {
    const { name, dtype, shape, offset, size } = entry;
    const implied = impliedSize(entry) ?? size;
    if (implied !== size) {
      findings.push(wrongByteCount(file, entry, size, implied));
    } else if (offset + size <= source.size) {
      tensors.push({ name, dtype, shape, spans: [{ file, offset, size }], bytes: sliceSource(source, offset, size) });
    }
  }
  findings.push(...findOverlaps(tensors));
  // The format allows no gaps, and the safetensors library refuses a file that has any.
  const unclaimed = entries.reduce((left, { size }) => left - size, source.size - dataOffset);
  if (unclaimed > 0 && findings.length === findingsBefore) findings.push(surplusBytes(source, unclaimed));
  return tensors;
}

/** Loaders that read every file of a folder let a stray one overwrite the tensors that it repeats. */
async function findStrays(
  { folder, indexFile }: SafetensorsArtifact,
  strays: string[],
  weightMap: WeightMap | null,
  indexes: string[],
): Promise<Finding[]> {
  if (strays.length === 0) return [];
  const ofVariants = new Set(indexFile === USUAL_INDEX ? [] : [SINGLE_FILE]);
  for (const index of indexes) for (const file of await filesListedBy(folder, index)) ofVariants.add(file);
  const findings: Finding[] = [];
  for (const file of strays) {
    const header = ofVariants.has(file) ? null : await readIfIntact(folder, file, readSafetensorsHeader);
    const repeated = (header?.entries ?? []).map((entry) => entry.name).filter((name) => weightMap?.has(name));
    if (repeated.length > 0) {
      const message = `${file} is not in the index but repeats ${listSome(repeated)}. Some loaders would read it instead: move it out of the folder.`;
      findings.push(errorFinding('stray-shard', file, message));
    } else {
      const message = `${file} is not one of the model's shards, so it was not read. To check it, name the file itself.`;
      findings.push({ code: 'stray-shard', severity: 'info', message, file });
    }
  }
  return findings;
}
