import { FaultlineError } from '../../errors.ts';

/** A patch that fits the schema, but not this model. */
export function badPatch(problem: string): FaultlineError {
  return new FaultlineError('bad-patch', `The runtime patch does not fit this model: ${problem}`);
}
