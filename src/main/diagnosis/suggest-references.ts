import { readdir } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { SuggestedReference } from '../../core/api/diagnosis.ts';
import { DIAGNOSIS_RUN, type DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { GgufValue } from '../../core/formats/artifact.ts';
import { hasExtension } from '../../core/formats/file-names.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { locate } from '../files/disk.ts';
import { openHistory } from '../history/history.ts';
import { Library } from '../library/library.ts';
import { hubReference } from '../models/hub/address.ts';
import { cachedRepositories } from '../models/hub/cache.ts';
import { findLocalModel } from '../models/resolve.ts';

const MOST_SUGGESTIONS = 3;
const RUNS_SEARCHED = 20;
const LONGEST_NAME = 255;
/** What converters add to a model's name: "-Q4_K_M.gguf", ".f16", "-GGUF". */
const CONVERSION_SUFFIX = /([-. ](i?q\d\w*|b?fp?\d+|gguf|rdrr))+$/i;

/** What a candidate may have been made from, likeliest first. Nothing is downloaded, and none is certain. */
export async function suggestReferences(candidate: string): Promise<SuggestedReference[]> {
  const path = await findLocalModel(candidate);
  const suggestions = [...usedBefore(candidate), ...(path === null ? [] : await likelySources(path))];
  return suggestions
    .filter(({ reference }, index) => suggestions.findIndex((other) => other.reference === reference) === index)
    .slice(0, MOST_SUGGESTIONS);
}

function usedBefore(candidate: string): SuggestedReference[] {
  const history = openHistory();
  return history.listRuns({ kind: DIAGNOSIS_RUN, limit: RUNS_SEARCHED }).flatMap(({ id, status }) => {
    const request = status === 'finished' ? history.getRun<DiagnosisRequest>(id)?.request : undefined;
    return request?.candidate === candidate && request.reference
      ? [{ reference: request.reference, reason: 'used with it before' }]
      : [];
  });
}

async function likelySources(path: string): Promise<SuggestedReference[]> {
  const entries = new Library().list();
  const metadata = await ggufMetadata(path);
  const names = [basename(path), metadata.get('general.name') ?? ''].map((name) => plainName(String(name)));
  const isNamesake = (other: string): boolean => plainName(other) !== '' && names.includes(plainName(other));
  const against = entries.find((entry) => entry.path === path)?.against;
  const stated = statedSource(metadata);
  const added = entries.filter((entry) => entry.path !== path && entry.lastCheck?.format === 'safetensors');
  return [
    ...(against ? [{ reference: against, reason: 'checked against it' }] : []),
    ...((await liesInSource(path)) ? [{ reference: dirname(path), reason: 'the model that it lies in' }] : []),
    ...(stated ? [{ reference: stated, reason: 'named in its header' }] : []),
    ...(await cachedRepositories())
      .filter(isNamesake)
      .map((repository) => ({ reference: `hf:${repository}`, reason: 'same name, downloaded' })),
    ...added
      .filter(({ id }) => isNamesake(id))
      .map(({ id }) => ({ reference: id, reason: 'same name, in the library' })),
  ];
}

/** llama.cpp's converter writes into its source's folder, unless it is told otherwise. */
async function liesInSource(path: string): Promise<boolean> {
  const names: string[] = hasExtension(path, '.gguf') ? await readdir(dirname(path)).catch(() => []) : [];
  return names.includes('config.json') && names.some((name) => hasExtension(name, '.safetensors'));
}

/** Empty for other formats, and for what cannot be read: the diagnosis will say why. */
async function ggufMetadata(path: string): Promise<Map<string, GgufValue>> {
  try {
    const artifact = hasExtension(path, '.gguf') ? await openArtifact(await locate(path)) : null;
    return artifact?.format === 'gguf' ? artifact.metadata : new Map();
  } catch (error) {
    if (error instanceof FaultlineError) return new Map();
    throw error;
  }
}

/** `general.base_model` is left alone: for a fine-tune it names a model with other weights. */
function statedSource(metadata: Map<string, GgufValue>): string | null {
  const repository = metadata.get('general.source.huggingface.repository');
  if (typeof repository === 'string') return hubReference(`huggingface.co/${repository}`);
  return hubReference(String(metadata.get('general.source.repo_url') ?? metadata.get('general.source.url') ?? ''));
}

/** "HuggingFaceTB/SmolLM2-135M" and "SmolLM2 135M-Q4_K_M.gguf" both become "smollm2135m". */
function plainName(name: string): string {
  return basename(name.slice(-LONGEST_NAME))
    .replace(CONVERSION_SUFFIX, '')
    .replace(/[^a-z0-9]/gi, '')
    .toLowerCase();
}
