// What one loose file is. Its content decides; a name does only where a format has no header, or the header is damaged.
import { readAnswer } from '../diagnosis/server/wire/read-answer.ts';
import { FaultlineError, orFailure } from '../errors.ts';
import type { ArtifactFormat } from '../formats/artifact.ts';
import { readStart, type ByteSource, type Folder } from '../formats/byte-source.ts';
import { COMPANION_FILES } from '../formats/companions.ts';
import { hasExtension, originalName } from '../formats/file-names.ts';
import { looksLikeGguf } from '../formats/gguf/header.ts';
import { looksLikeNpy } from '../formats/numpy/npy.ts';
import { isRdrrShardName, MANIFEST_FILE, readShardList } from '../formats/rdrr/manifest.ts';
import { readJsonObject } from '../formats/read-json.ts';
import { looksLikeSafetensors } from '../formats/safetensors/header.ts';
import { isSafetensorsIndex, readWeightMap } from '../formats/safetensors/open.ts';
import { looksLikeTorchSave, readTorchSave } from '../formats/torch/pt.ts';
import { parseNameMap, type NameMap } from '../importers/dump/name-map.ts';
import { isTrace } from '../importers/import-trace.ts';
import { isChecksumFile } from '../integrity/checksum-files.ts';

export type LooseFile = { name: string } & (
  | { is: 'weights'; format: ArtifactFormat }
  /** `listed` is null where the list cannot be read. */
  | { is: 'list'; format: ArtifactFormat; listed: string[] | null }
  /** `settings`: a config or a tokenizer. `record`: checksums, or what a conversion left. `paper`: a README. */
  | { is: 'settings' | 'record' | 'paper' | 'array' | 'trace' }
  | { is: 'name-map'; nameMap: NameMap }
  | { is: 'other'; reason: string }
);

export const NOT_USABLE = 'Neither a model nor a trace that Faultline reads.';

const SETTINGS_FILES: readonly string[] = ['config.json', 'tensors.json', ...COMPANION_FILES];
const CONVERSION_RECORD = /(^|\.)conversion-(report|journal)\.json$/;
const PAPER = /^\.|^(readme|licen[cs]e|notice|use_policy)(\.\w+)?$/i;

export async function recognizeFile(folder: Folder, name: string): Promise<LooseFile> {
  const source = await orFailure(folder.open(name));
  const file = source && !(source instanceof FaultlineError) ? await orFailure(recognize(folder, source)) : source;
  return file && !(file instanceof FaultlineError) ? file : { name, is: 'other', reason: file?.message ?? NOT_USABLE };
}

async function recognize(folder: Folder, source: ByteSource): Promise<LooseFile | null> {
  const { name } = source;
  const original = originalName(name);
  if (PAPER.test(name)) return { name, is: 'paper' };
  if (hasExtension(name, '.faultline')) {
    return { name, is: 'other', reason: "An investigation's bundle: open it alone." };
  }
  if (SETTINGS_FILES.includes(name)) return { name, is: 'settings' };
  if (isChecksumFile(name) || CONVERSION_RECORD.test(name)) return { name, is: 'record' };
  if (original === MANIFEST_FILE || isSafetensorsIndex(original)) {
    const format = original === MANIFEST_FILE ? 'rdrr' : 'safetensors';
    const listed = await orFailure(readListed(source, format));
    return { name, is: 'list', format, listed: listed instanceof FaultlineError ? null : listed };
  }

  const start = await readStart(source);
  if (looksLikeGguf(start)) return { name, is: 'weights', format: 'gguf' };
  if (looksLikeNpy(start) && hasExtension(name, '.npy')) return { name, is: 'array' };
  if (hasExtension(name, '.pt') && looksLikeTorchSave(start)) {
    // One tensor alone is a part of a dump, as an .npy file is.
    const [only, ...others] = await readTorchSave(source, '');
    if (only?.name === '' && others.length === 0) return { name, is: 'array' };
  }
  if (isRdrrShardName(original)) return { name, is: 'weights', format: 'rdrr' };
  if (await isTrace({ folder, file: name })) return { name, is: 'trace' };
  if (looksLikeSafetensors(start) || hasExtension(name, '.safetensors')) {
    return { name, is: 'weights', format: 'safetensors' };
  }
  if (hasExtension(name, '.gguf')) return { name, is: 'weights', format: 'gguf' };
  if (await isResponse(source)) return { name, is: 'trace' };
  const nameMap = hasExtension(name, '.json') ? await orFailure(readJsonObject(source).then(parseNameMap)) : null;
  const isNameMap = nameMap && !(nameMap instanceof FaultlineError) && Object.values(nameMap).some(Boolean);
  return isNameMap ? { name, is: 'name-map', nameMap } : null;
}

/** A server's saved response, which takes the place of a trace. */
export async function isResponse(source: ByteSource): Promise<boolean> {
  return hasExtension(source.name, '.json') && readAnswer(await orFailure(readJsonObject(source))) !== null;
}

async function readListed(source: ByteSource, format: ArtifactFormat): Promise<string[]> {
  if (format === 'safetensors') return [...new Set((await readWeightMap(source)).values())];
  return readShardList(await readJsonObject(source), '').map(({ name }) => name);
}
