import { FaultlineError } from '../../errors.ts';
import type { ArtifactLocation } from '../../formats/artifact.ts';
import { readStart, type ByteSource, type Folder } from '../../formats/byte-source.ts';
import { hasExtension } from '../../formats/file-names.ts';
import { pytorchFile } from '../../formats/foreign-file.ts';
import { LIMITS, requireWithinLimit } from '../../formats/limits.ts';
import { looksLikeNpy, readNpy } from '../../formats/numpy/npy.ts';
import { readNpz } from '../../formats/numpy/npz.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import { safetensorsArrays } from '../../formats/safetensors/arrays.ts';
import {
  looksLikeSafetensors,
  readSafetensorsHeader,
  type SafetensorsHeader,
} from '../../formats/safetensors/header.ts';
import { looksLikeZip } from '../../formats/stored-zip.ts';
import { decodeLatin1 } from '../../formats/text.ts';
import { looksLikeTorchSave, readTorchSave } from '../../formats/torch/pt.ts';
import { claimsToBeTrace } from '../../trace/trace-file.ts';

/** Arrays under the user's own names. */
export interface Dump {
  name: string;
  arrays: PlainArray[];
  metadata: Record<string, string>;
  /** Whether the arrays are listed as they were saved. A folder and a safetensors file sort them. */
  keepsOrder?: boolean;
}

const PARAMETER_NAME = /(^|[._/])(weight|bias|kernel|gamma|beta|scales|qweight|[Ww]_[A-Za-z]+)(:0)?$/;
const MODEL_FILE_NAME = /^(model|consolidated|adapter_model|pytorch_model)([-.].*)?\.safetensors$/i;
const TORCH_NAME = /\.pth?$/i;
const WEIGHTS_FILE_NAME = /^[^/]*\.gguf$|^shard_\d+\.bin$/i;

/** A folder of .npy or .pt files, one such file, an .npz or a safetensors file. Null for anything else, and for weights. */
export async function openDump({ folder, file }: ArtifactLocation): Promise<Dump | null> {
  const source = file === undefined ? null : await folder.open(file);
  const dump = file === undefined ? await openFolder(folder) : source && (await openFile(source, folder));
  return dump && dump.arrays.length > 0 && !holdsParameters(dump.arrays) ? dump : null;
}

function holdsParameters(tensors: readonly { name: string }[]): boolean {
  return (
    tensors.some(({ name }) => PARAMETER_NAME.test(name)) &&
    !tensors.some(({ name }) => /^(tokens|input_ids)$/.test(name))
  );
}

async function openFolder(folder: Folder): Promise<Dump | null> {
  const names = await folder.list();
  if (names.some((name) => MODEL_FILE_NAME.test(name) || WEIGHTS_FILE_NAME.test(name))) return null;
  // A checkpoint's folder may hold an optimizer's state.
  const isOfModel = names.some((name) => /^(config|params)\.json$|^pytorch_model/.test(name));
  const files = names.filter(
    (name) => (hasExtension(name, '.npy') || (!isOfModel && TORCH_NAME.test(name))) && !/(^|\/)\._/.test(name),
  );
  requireWithinLimit('archiveEntries', files.length, `The number of tensors' files in ${folder.name}`);
  const arrays: PlainArray[] = [];
  for (const file of files) {
    const source = await folder.open(file);
    if (source && hasExtension(file, '.npy')) arrays.push(await readNpy(source, file.slice(0, -'.npy'.length)));
    else if (source) arrays.push(...(await readTensorsInFolder(source, file.replace(TORCH_NAME, ''))));
  }
  return { name: folder.name, arrays, metadata: {} };
}

/** Each has its file's name before its own. */
async function readTensorsInFolder(source: ByteSource, stem: string): Promise<PlainArray[]> {
  if (!looksLikeTorchSave(await readStart(source)) || source.size > LIMITS.archiveBytes) throw pytorchFile(source.name);
  const arrays = await readTorchSave(source, '');
  return arrays.map((array) => ({ ...array, name: stem + array.name.replace(/^(?=[^[])/, '.') }));
}

async function openFile(source: ByteSource, folder: Folder): Promise<Dump | null> {
  const { name } = source;
  const start = await readStart(source);
  if (looksLikeNpy(start)) return { name, arrays: [await readNpy(source, name.replace(/\.npy$/i, ''))], metadata: {} };
  if (looksLikeTorchSave(start)) {
    if (source.size > LIMITS.archiveBytes) return null;
    return { name, arrays: await readTorchSave(source, name.replace(/\.\w+$/, '')), metadata: {}, keepsOrder: true };
  }
  // Other zip files may be far too large to read. An .npz begins with an array's name.
  if (looksLikeZip(start) && decodeLatin1(start).includes('.npy')) {
    return { name, arrays: await readNpz(source), metadata: {}, keepsOrder: true };
  }
  const header = looksLikeSafetensors(start) ? await readHeaderOfDump(source, folder) : null;
  return header && { name, arrays: safetensorsArrays(source, header), metadata: header.metadata };
}

/** Null for a model's file. So too for a damaged one, whose damage the model's reader reports. */
async function readHeaderOfDump(source: ByteSource, folder: Folder): Promise<SafetensorsHeader | null> {
  try {
    const header = await readSafetensorsHeader(source);
    if (claimsToBeTrace(header.metadata)) return header;
    const isBesideConfig = MODEL_FILE_NAME.test(source.name) && (await folder.open('config.json')) !== null;
    return isBesideConfig || holdsParameters(header.entries) ? null : header;
  } catch (error) {
    if (error instanceof FaultlineError && !/trace/i.test(source.name)) return null;
    throw error;
  }
}
