import { FaultlineError } from '../../errors.ts';
import { list } from '../../wording.ts';
import type { Family } from './family.ts';
import { gemma2 } from './gemma2.ts';
import { gemma3 } from './gemma3.ts';
import { gpt2 } from './gpt2.ts';
import { llama } from './llama.ts';
import { qwen2 } from './qwen2.ts';
import { qwen3 } from './qwen3.ts';

export const FAMILIES: readonly Family[] = [llama, qwen2, qwen3, gemma2, gemma3, gpt2];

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
