// Which of a repository's files make its model.
import { FaultlineError } from '../../../core/errors.ts';
import { COMPANION_FILES } from '../../../core/formats/companions.ts';
import { hasExtension, numberedSet, requireInsideFolder } from '../../../core/formats/file-names.ts';
import { isRdrrShardName, MANIFEST_FILE } from '../../../core/formats/rdrr/manifest.ts';
import { SINGLE_FILE, USUAL_INDEX } from '../../../core/formats/safetensors/open.ts';
import { listSome } from '../../../core/wording.ts';

/** Transformers applies an adapter that lies beside the weights, so a copy without it would be another model. */
const ADAPTER_FILES = ['adapter_config.json', 'adapter_model.safetensors', 'adapter_model.bin'];

/** The shards of an index are not among `weights`: only the index knows them. */
export function chooseFiles(
  repository: string,
  file: string | undefined,
  names: string[],
): { weights: string[]; companions: string[] } {
  const weights = file === undefined ? chooseWeights(repository, names) : namedFile(repository, file, names);
  const companions = hasExtension(weights[0], '.gguf') ? [] : ['config.json', ...COMPANION_FILES, ...ADAPTER_FILES];
  return { weights, companions: companions.filter((name) => names.includes(name) && !weights.includes(name)) };
}

function namedFile(repository: string, file: string, names: string[]): string[] {
  if (names.includes(file)) return numberedSet(file) ?? [file];
  const others = names.filter((name) => hasExtension(name, '.gguf'));
  throw new FaultlineError(
    'not-found',
    `${repository} has no file ${file}.${others.length > 0 ? ` It has ${listSome(others)}.` : ''}`,
  );
}

/** Repositories hold the same weights in many formats. One is enough. */
function chooseWeights(repository: string, names: string[]): string[] {
  const usual = [USUAL_INDEX, SINGLE_FILE].find((name) => names.includes(name));
  if (usual) return [usual];
  const topLevel = names.filter((name) => !/[\\/:]/.test(name));
  if (names.includes(MANIFEST_FILE) && topLevel.some(isRdrrShardName)) {
    return topLevel.filter((name) => isRdrrShardName(name) || name === MANIFEST_FILE || name === 'tensors.json');
  }
  const safetensors = topLevel.filter((name) => hasExtension(name, '.safetensors'));
  if (safetensors.length > 0) return safetensors;

  const ggufs = [
    ...new Set(names.filter((name) => hasExtension(name, '.gguf')).map((name) => numberedSet(name)?.[0] ?? name)),
  ];
  if (ggufs.length === 1) return namedFile(repository, requireInsideFolder(ggufs[0]), names);
  if (ggufs.length === 0) {
    throw new FaultlineError('no-model', `${repository} holds no safetensors, GGUF or RDRR model.`);
  }
  const message = `${repository} holds several models: ${listSome(ggufs)}. Name one, as in hf:${repository}/${ggufs[0]}.`;
  throw new FaultlineError('ambiguous-model', message, { files: ggufs });
}
