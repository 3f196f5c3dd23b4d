import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { readKernelFiles } from '../../core/config/kernels.ts';
import { resolveRuntimeConfig, type ConfigLayers, type ResolvedConfig } from '../../core/config/runtime-config.ts';
import { FaultlineError } from '../../core/errors.ts';
import { parseJson } from '../../core/formats/read-json.ts';
import { anchorPaths } from './anchor-paths.ts';
import { readJsonFile, readTextFile } from './json-file.ts';
import { loadProfileChain } from './profiles.ts';

/** What `--config` and `--runtime-config` take: inline JSON, or the path of a JSON file. */
export async function readJsonArgument(inlineJsonOrPath: string): Promise<unknown> {
  if (existsSync(inlineJsonOrPath)) {
    return anchorPaths(await readJsonFile(inlineJsonOrPath), dirname(inlineJsonOrPath));
  }
  // Windows' cmd hands over the single quotes that other shells remove.
  const text = inlineJsonOrPath.trim().replace(/^'(.*)'$/s, '$1');
  if (/^([{[]|\/\*|\/\/ )/.test(text)) return parseJson(text, 'The inline config');
  throw new FaultlineError('not-found', `"${inlineJsonOrPath}" is neither inline JSON nor a file. Check the path.`, {
    path: inlineJsonOrPath,
  });
}

export interface ConfigRequest extends Omit<ConfigLayers, 'profiles'> {
  /** A profile's ID, or the path of its file. */
  profile?: string;
}

/** The resolved config, with the text of each replacement kernel read into it. */
export async function loadRuntimeConfig({ profile, ...layers }: ConfigRequest = {}): Promise<ResolvedConfig> {
  const profiles = profile === undefined ? [] : await loadProfileChain(profile);
  const { config, origins } = resolveRuntimeConfig({ ...layers, profiles });
  return { config: { ...config, kernels: await readKernelFiles(config.kernels, readTextFile) }, origins };
}
