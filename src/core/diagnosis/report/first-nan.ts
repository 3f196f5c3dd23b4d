import { FaultlineError } from '../../errors.ts';
import { boundaryOf, compareSteps, parseStepName } from '../../trace/boundaries.ts';
import type { Trace } from '../../trace/trace.ts';
import { placeOfStage } from '../labels.ts';
import { holdsNonFinite } from '../judging/non-finite.ts';
import type { Examination } from '../observations.ts';
import { NON_FINITE_ERROR, type Divergence } from '../result.ts';
import { nothingCompared } from './unrunnable.ts';

/** The diagnosis of a trace with no reference. NaN and infinity are all that can be known to be wrong in it. */
export function firstNan(trace: Trace, name: string): Examination {
  const spoiled = [...trace.recordings].filter(([step, recording]) => holdsNonFinite(step, recording));
  const [at] = spoiled.flatMap(([step]) => parseStepName(step) ?? []).sort(compareSteps);
  const leftOut = (trace.metadata.setAside ?? []).map(({ what, next }) => `${what} ${next}`);
  const notes = [...(trace.metadata.notes ?? []), ...leftOut];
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
    `The first NaN or infinity is ${leftOut.length > 0 ? 'at or before' : 'at'} ${placeOfStage(at)}. ` +
    'With no reference, nothing before it was judged: ' +
    'give the source model as --reference for the cause.';
  const skipped = 'Every comparison, since there is no reference.';
  const examination = nothingCompared({ summary, firstDivergence, evidence: notes }, skipped);
  examination.result.gaps = trace.metadata.setAside ?? [];
  return examination;
}

export function needsReference(reason: string): FaultlineError {
  return new FaultlineError('usage', `${reason} Give the model or trace to trust with --reference.`);
}
