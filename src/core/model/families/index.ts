import { FaultlineError } from '../../errors.ts';
import { list } from '../../wording.ts';
import type { Settings } from '../settings/settings.ts';
import type { ModelSpec } from '../spec.ts';
import * as families from './all.ts';
import type { Family } from './family.ts';

export const FAMILIES: readonly Family[] = Object.values(families);

/** `keys` are the file's, without its architecture. */
export function familyOfGguf(architecture: string, keys: Settings): Family {
  const family =
    FAMILIES.find(({ gguf }) => gguf?.within?.architecture === architecture && keys.raw(gguf.within.key)) ??
    FAMILIES.find(({ name, gguf }) => name === architecture && !gguf?.within);
  if (family) return family;
  throw unsupportedArchitecture(architecture);
}

export function familyOfModelType(modelType: string): Family {
  const family = FAMILIES.find((known) => known.modelTypes.includes(modelType));
  if (family) return family;
  throw unsupportedArchitecture(modelType);
}

export function unsupportedArchitecture(architecture: string): FaultlineError {
  const known = `It runs ${list(FAMILIES.map(({ title }) => title))}`;
  const message = `Faultline cannot run the architecture "${architecture}". ${known}. You can still check the files, and compare two traces.`;
  return new FaultlineError('unsupported-architecture', message, { architecture });
}

/** By a patch's key: what the config of the model's family calls the setting. */
export function configKeysOf({ family }: ModelSpec): Readonly<Partial<Record<string, string>>> {
  return FAMILIES.find(({ name }) => name === family)?.configKeys ?? {};
}
