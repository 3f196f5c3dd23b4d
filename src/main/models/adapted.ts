// A base model with a PEFT adapter, as a reference or a source.
import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { SafetensorsArtifact } from '../../core/formats/artifact.ts';
import type { Folder } from '../../core/formats/byte-source.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { refuseAdapterFile, refuseAdapterTensors } from '../../core/model/adapter.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import {
  ADAPTER_CONFIG,
  badAdapter,
  readAdapterConfig,
  unsupportedAdapter,
  type AdapterConfig,
} from '../../core/model/lora/adapter-config.ts';
import { mergeAdapter } from '../../core/model/lora/merge-adapter.ts';
import type { Task } from '../../core/task.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { RepositoryCache } from './hub/cache.ts';
import { resolveModelPath } from './resolve.ts';

const ADAPTER_WEIGHTS = 'adapter_model.safetensors';
const VOCABULARY_FILES = ['tokenizer.json', 'tokenizer.model', 'vocab.json'];

/** Absolute paths. */
interface Adapted {
  base: string;
  /** The adapter's folder, which may be the base's too. */
  adapter: string;
  /** The adapter's tensors. */
  file: string;
  config: AdapterConfig;
}

/** `path` is a base where `given` names an adapter. Otherwise it may be an adapter itself; null where it is none. */
export async function findAdapted(path: string, given: string | undefined, task: Task): Promise<Adapted | null> {
  const named = given === undefined ? path : await resolveModelPath(given, task);
  const adapter = [ADAPTER_CONFIG, ADAPTER_WEIGHTS].includes(basename(named)) ? dirname(named) : named;
  const file = join(adapter, ADAPTER_WEIGHTS);
  if (given === undefined && !existsSync(file)) return null;

  const name = basename(adapter);
  if (!existsSync(file)) {
    const remedy = 'Give the folder that PEFT saved, with safetensors';
    throw badAdapter(name, `it is no folder with an ${ADAPTER_WEIGHTS}`, remedy);
  }
  const config = await readAdapterConfig(diskFolder(adapter));
  return { base: given === undefined ? await findBase(adapter, config) : path, adapter, file, config };
}

/** Never downloads: a base is large, and its name comes from a file. */
async function findBase(adapter: string, config: AdapterConfig): Promise<string> {
  const isModel = (folder: string): boolean => existsSync(join(folder, 'config.json'));
  const diskFiles = await diskFolder(adapter).list();
  if (isModel(adapter) && diskFiles.some((file) => /^model.*\.safetensors$/.test(file))) return adapter;

  const named = config.base_model_name_or_path ?? '';
  const local = named ? [resolve(named), resolve(adapter, named)].find(isModel) : undefined;
  if (local) return local;
  const isRepository = /^\w[\w.-]*(\/\w[\w.-]*)?$/.test(named);
  const revision = config.revision ?? 'main';
  const cached = isRepository ? await new RepositoryCache(named).findSnapshot(revision) : null;
  if (cached && isModel(cached)) return cached;

  const problem = named ? `Its base, ${named}, is not on this machine` : 'It does not name its base';
  const onHub = `hf:${named}${config.revision ? `@${revision}` : ''}`;
  const example = isRepository && named.includes('/') ? ` (${onHub} downloads it)` : '';
  const message = `${basename(adapter)} is a LoRA adapter. ${problem}. Give the base in its place${example}, and the adapter with --adapter.`;
  throw new FaultlineError('missing-base', message, { base: named });
}

/** The base with the adapter merged, and with the adapter's tokenizer where it has one. */
export async function openAdapted({ base, adapter, file, config }: Adapted): Promise<SafetensorsArtifact> {
  const name = await nameOf(adapter);
  const location = await locate(base);
  const isShared = adapter === ((await stat(base)).isDirectory() ? base : dirname(base));
  const artifact = await openArtifact(isShared ? { ...location, folder: withoutAdapter(location.folder) } : location);
  await refuseAdapterFile(artifact);
  refuseAdapterTensors(artifact);
  refuseDamage(artifact.name, artifact.findings);
  if (artifact.format !== 'safetensors' || !artifact.config) {
    const remedy = 'Give the base that it was trained on';
    throw badAdapter(name, `${artifact.name} is no whole model in safetensors with its config.json`, remedy);
  }
  const packing = ['quantization_config', 'quantization'].find((key) => artifact.config?.[key]);
  if (packing) throw unsupportedAdapter(name, `its base ${artifact.name} has a ${packing}`);

  const own = await openArtifact(await locate(file));
  refuseDamage(name, own.findings);
  const merged = await mergeAdapter(artifact, { name, config, tensors: own.tensors });
  const hasTokenizer = VOCABULARY_FILES.some((each) => existsSync(join(adapter, each)));
  return {
    ...merged,
    name: `${await nameOf(base)} with ${isShared ? 'its adapter' : name}`,
    folder: hasTokenizer && !isShared ? withTokenizerOf(diskFolder(adapter), merged.folder) : merged.folder,
  };
}

async function nameOf(path: string): Promise<string> {
  const { name, file, folder } = await locate(path);
  return name ?? file ?? folder.name;
}

function withoutAdapter(folder: Folder): Folder {
  return {
    name: folder.name,
    list: async () => (await folder.list()).filter((file) => !file.startsWith('adapter_')),
    open: (file, options) => folder.open(file, options),
  };
}

/** All of the tokenizer's files come from one side, so that the base's chat template cannot outrank the adapter's. */
function withTokenizerOf(adapter: Folder, base: Folder): Folder {
  const isTokenizers = (file: string): boolean => /token|vocab|merges|chat_template/.test(file);
  return {
    name: base.name,
    list: async () => [
      ...(await base.list()).filter((file) => !isTokenizers(file)),
      ...(await adapter.list()).filter(isTokenizers),
    ],
    open: (file, options) => (isTokenizers(file) ? adapter : base).open(file, options),
  };
}
