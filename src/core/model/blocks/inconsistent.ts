import { FaultlineError } from '../../errors.ts';

export function inconsistent(reason: string): FaultlineError {
  const message = `The model's settings contradict each other: ${reason}. Fix them, or get the model again.`;
  return new FaultlineError('invalid-setting', message);
}
