import { errorsIn, type Finding } from '../../formats/finding.ts';
import type { Examination } from '../observations.ts';

/** The diagnosis of a candidate whose files are too damaged, or too unlike the reference's, to be run against it. */
export function unrunnable(findings: Finding[], reason: string): Examination {
  const nothing = { tokens: null, recordings: new Map(), metadata: {} };
  const errors = errorsIn(findings);
  return {
    candidate: nothing,
    expected: nothing,
    reference: nothing,
    result: {
      verdict: 'diverged',
      summary: `The candidate's files are damaged, so it was not run. ${errors[0].message}`,
      classification: 'artifact',
      evidence: errors.slice(0, 3).map(({ message }) => message),
      firstDivergence: null,
      gaps: [],
      causes: [],
      unexplained: [],
      faultyProbes: [],
      stages: [],
      findings,
      tokens: { status: 'not-compared', prompt: null, reference: [], candidate: [], alignment: [], generated: [] },
      coverage: {
        summary: 'No boundary was compared.',
        boundariesCompared: 0,
        boundariesInModel: 0,
        valueShare: 0,
        promptRows: 0,
        decodeRows: 0,
        untestedCauses: [],
        skipped: [`The run: ${reason}`],
      },
      quality: null,
      headroom: [],
      nextProbe: null,
      warnings: [],
      shape: null,
    },
  };
}
