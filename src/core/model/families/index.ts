import { FaultlineError } from '../../errors.ts';
import { list } from '../../wording.ts';
import * as families from './all.ts';
import type { Family } from './family.ts';

export const FAMILIES: readonly Family[] = Object.values(families);

/** `name` is a ModelSpec's family, or a GGUF file's architecture. */
export function familyNamed(name: string): Family {
  const family = FAMILIES.find((known) => known.name === name);
  if (family) return family;
  throw unsupportedArchitecture(name);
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
