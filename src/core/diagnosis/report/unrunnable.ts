import { errorsIn, type Finding } from '../../formats/finding.ts';
import type { Conclusion, Examination } from '../observations.ts';

/** The diagnosis of a candidate whose files are too damaged, or too unlike the reference's, to be run against it. */
export function unrunnable(findings: Finding[], reason: string): Examination {
  const errors = errorsIn(findings);
  const summary = `The candidate's files are damaged, so it was not run. ${errors[0].message}`;
  const evidence = errors.slice(0, 3).map(({ message }) => message);
  return nothingCompared({ summary, classification: 'artifact', evidence, findings }, `The run: ${reason}`);
}

/** A red verdict that needed no comparison. */
export function nothingCompared(
  known: Pick<Conclusion, 'summary' | 'evidence'> & Partial<Conclusion>,
  skipped: string,
): Examination {
  const nothing = { tokens: null, recordings: new Map(), metadata: {} };
  return {
    candidate: nothing,
    expected: nothing,
    reference: nothing,
    result: {
      verdict: 'diverged',
      classification: null,
      firstDivergence: null,
      gaps: [],
      causes: [],
      unexplained: [],
      faultyProbes: [],
      stages: [],
      findings: [],
      tokens: { status: 'not-compared', prompt: null, reference: [], candidate: [], alignment: [], generated: [] },
      coverage: {
        summary: 'No boundary was compared.',
        boundariesCompared: 0,
        boundariesInModel: 0,
        valueShare: 0,
        promptRows: 0,
        decodeRows: 0,
        untestedCauses: [],
        skipped: [skipped],
      },
      quality: null,
      headroom: [],
      nextProbe: null,
      warnings: [],
      shape: null,
      ...known,
    },
  };
}
