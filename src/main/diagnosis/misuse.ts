// A flag that would change nothing is refused, so that nobody relies on it.
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';

type Flags = Record<string, unknown>;

export function serverFlagsOf({ servedModel, timeout, seed }: DiagnosisRequest): Flags {
  return { '--served-model': servedModel, '--timeout': timeout, '--seed': seed };
}

export function refuseFlags(flags: Flags, candidate: string): void {
  const [flag] = Object.entries(flags).find(([, value]) => value !== undefined) ?? [];
  if (flag) throw misuse(`${flag} has no use with ${candidate}. Leave it out.`);
}

export function misuse(message: string): FaultlineError {
  return new FaultlineError('usage', message);
}
