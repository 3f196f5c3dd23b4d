import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import {
  intentsOf,
  parseProfile,
  profileId,
  type Intent,
  type Profile,
  type ProfileFile,
  type ProfileSummary,
} from '../../core/config/profile.ts';
import { isObserved, resolveRuntimeConfig } from '../../core/config/runtime-config.ts';
import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { nearestName } from '../../core/config/validate.ts';
import { describeError, FaultlineError } from '../../core/errors.ts';
import { mergePatchBetween, sameJson } from '../../core/formats/json.ts';
import { fromLeaves, toLeaves } from '../../core/formats/json-leaves.ts';
import { dataFolder, resourcePath } from '../files/paths.ts';
import { anchorPaths } from './anchor-paths.ts';
import { readJsonFile, writeJsonFile } from './json-file.ts';

const PROFILE_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;

const builtInFolder = (): string => resourcePath('profiles');
const savedFolder = (): string => join(dataFolder(), 'profiles');

/** A profile after those that it extends. `reference` is an ID, or the path of a profile's file. */
export async function loadProfileChain(reference: string): Promise<Profile[]> {
  const chain: Profile[] = [];
  const paths: string[] = [];
  let next: string | undefined = reference;
  while (next !== undefined) {
    const { id, path } = await findProfile(next, paths.length > 0 ? dirname(paths[0]) : '.');
    if (paths.includes(path)) {
      const circle = [...chain.map((profile) => profile.id).reverse(), id].join(' extends ');
      throw new FaultlineError('invalid-config', `These profiles extend each other in a circle: ${circle}.`);
    }
    const profile = parseProfile(id, await readJsonFile(path));
    chain.unshift({ ...profile, runtime: anchorPaths(profile.runtime, dirname(path)) });
    paths.unshift(path);
    next = profile.extends;
  }
  return chain;
}

/** The built-in profiles, then the user's. One that cannot be read is listed with its error. */
export async function listProfiles(): Promise<ProfileSummary[]> {
  return Promise.all(
    (await profileFiles()).map(async (file): Promise<ProfileSummary> => {
      try {
        const chain = await loadProfileChain(file.id);
        const { description, extends: parent = null } = chain[chain.length - 1];
        return { ...file, description, extends: parent, intents: servedBy(chain) };
      } catch (error) {
        return { ...file, description: '', extends: null, intents: [], error: describeError(error).message };
      }
    }),
  );
}

/** Those that it lists, less `bench` where it has probes or a trace. Throws where it does not resolve. */
function servedBy(profiles: Profile[]): Intent[] {
  const { config } = resolveRuntimeConfig({ profiles });
  return intentsOf(profiles).filter((intent) => intent !== 'bench' || !isObserved(config));
}

/**
 * Saves a profile of the user's as `profiles/NAME`, once it resolves. Returns its ID. One that extends the profile that
 * it overwrites updates that profile.
 */
export async function saveProfile(
  name: string,
  file: ProfileFile,
  options: { overwrite?: boolean } = {},
): Promise<string> {
  const id = profileId(name);
  if (!PROFILE_ID.test(id)) {
    throw new FaultlineError(
      'invalid-config',
      `"${name}" cannot name a profile. Use letters, digits, "-", "_" and ".".`,
    );
  }
  const existing = (await profileFiles()).find((known) => known.id.toLowerCase() === id.toLowerCase());
  if (existing?.builtIn || (existing && !options.overwrite)) {
    const problem = existing.builtIn ? 'is built in' : 'already exists';
    throw new FaultlineError('profile-exists', `The profile ${existing.id} ${problem}. Choose another name.`, { id });
  }
  const parents = file.extends ? await loadProfileChain(file.extends) : [];
  if (parents.slice(0, -1).some((parent) => parent.id === id)) {
    throw new FaultlineError('invalid-config', `${file.extends} extends ${id}, so ${id} cannot extend it in turn.`);
  }
  const chain = [...parents, parseProfile(id, file)];
  const intents = servedBy(chain);
  if (intents.length === 0) {
    throw new FaultlineError(
      'intent-mismatch',
      'A profile with probes or a trace cannot serve bench. Choose debug or verify.',
    );
  }

  const whole = parents.at(-1)?.id === id ? foldLastTwo(chain) : file;
  const listed = intents.length < intentsOf(chain).length ? intents : whole.intents;
  const saved = { schemaVersion: 1, ...whole, intents: listed, runtime: anchorPaths(whole.runtime, '.') };
  await writeJsonFile(join(savedFolder(), `${id}.json`), saved);
  return id;
}

/** One profile that does what the last two of a chain do. */
function foldLastTwo(chain: Profile[]): ProfileFile {
  const [earlier, later] = chain.slice(-2);
  const configAfter = (end: number): RuntimeConfig => resolveRuntimeConfig({ profiles: chain.slice(0, end) }).config;
  const patches = [chain.length - 2, chain.length - 1].map((index) =>
    Array.isArray(chain[index].runtime)
      ? mergePatchBetween(configAfter(index), configAfter(index + 1))
      : chain[index].runtime,
  );
  const runtime = fromLeaves(patches.flatMap((patch) => toLeaves(patch)));
  const { config } = resolveRuntimeConfig({ profiles: chain.slice(0, -2), patch: runtime });
  if (!sameJson(config, configAfter(chain.length))) {
    throw new FaultlineError('invalid-config', `This patch cannot be merged into ${later.id}. Choose another name.`);
  }
  return {
    description: later.description || earlier.description,
    extends: earlier.extends,
    intents: later.intents ?? earlier.intents,
    runtime,
  };
}

/** A relative path is taken from `folder`. */
async function findProfile(reference: string, folder: string): Promise<{ id: string; path: string }> {
  const files = await profileFiles();
  const ids = [reference.replace(/\.json$/, ''), profileId(reference), reference];
  const path = resolve(folder, reference);
  if (/\.jsonc?$/i.test(reference) && existsSync(path)) return { id: reference, path };
  const known = files.find((file) => ids.includes(file.id));
  if (known) return known;
  const knownIds = files.map((file) => file.id);
  const nearest = nearestName(profileId(reference), knownIds);
  const message = `There is no profile "${reference}". Did you mean "${nearest}"? "faultline profiles" lists them all.`;
  throw new FaultlineError('unknown-profile', message, { profile: reference, nearest });
}

async function profileFiles(): Promise<{ id: string; path: string; builtIn: boolean }[]> {
  const files = [];
  for (const folder of [builtInFolder(), savedFolder()].filter(existsSync)) {
    const names = (await readdir(folder, { recursive: true })).filter((name) => name.endsWith('.json')).sort();
    for (const name of names) {
      const id = name.replaceAll('\\', '/').replace(/\.json$/, '');
      files.push({ id, path: join(folder, name), builtIn: folder === builtInFolder() });
    }
  }
  return files;
}
