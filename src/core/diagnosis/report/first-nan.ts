import { FaultlineError } from '../../errors.ts';
import { boundaryOf, parseStepName } from '../../trace/boundaries.ts';
import type { Trace } from '../../trace/trace.ts';
import { placeOfStage } from '../labels.ts';
import { holdsNonFinite } from '../ladder/non-finite.ts';
import type { Examination } from '../observations.ts';
import { NON_FINITE_ERROR, type Divergence } from '../result.ts';
import { nothingCompared } from './unrunnable.ts';

/** The diagnosis of a trace with no reference. NaN and infinity are all that can be known to be wrong in it. */
export function firstNan(trace: Trace, name: string): Examination {
  const [first] = [...trace.recordings].find(([step, recording]) => holdsNonFinite(step, recording)) ?? [];
  const at = first && parseStepName(first);
  const notes = trace.metadata.notes ?? [];
  if (!at) throw needsReference([`No boundary of ${name} holds NaN or infinity.`, ...notes].join(' '));

  const boundary = boundaryOf(at.step);
  const firstDivergence: Divergence = {
    boundary,
    layer: at.layer,
    token: null,
    error: NON_FINITE_ERROR,
    allowance: 0,
    atOrBefore: true,
    ...(at.step !== boundary && { step: at.step }),
  };
  const summary =
    `The first NaN or infinity is at ${placeOfStage(at)}. With no reference, nothing before it was judged: ` +
    'give the source model as --reference for the cause.';
  return nothingCompared(
    { summary, firstDivergence, evidence: notes },
    'Every comparison, since there is no reference.',
  );
}

export function needsReference(reason: string): FaultlineError {
  return new FaultlineError('usage', `${reason} Give the model or trace to trust with --reference.`);
}
