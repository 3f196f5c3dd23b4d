import { errorsIn, hasErrors } from '../../formats/finding.ts';
import { place } from '../labels.ts';
import type { Observations } from '../observations.ts';
import type { DiagnosisResult, Divergence } from '../result.ts';

type Classified = Pick<DiagnosisResult, 'classification' | 'evidence'>;

export const EQUAL_TOKENS = 'The token IDs are equal.';

/** The kind of fault, by where it first shows and whether the candidate's files hold it. */
export function classify(observations: Observations, first: Divergence | null): Classified {
  const { tokens, findings, filesExplainIt, causes } = observations;
  const errors = errorsIn(findings);
  const inFiles = errors.slice(0, 3).map(({ message }) => message);
  if (!first) {
    if (!observations.findingsApply || !hasErrors(findings)) return { classification: null, evidence: [] };
    const isAboutTokens = errors.every(({ code }) => code === 'tokenizer-mismatch');
    return { classification: isAboutTokens ? 'tokenization' : 'artifact', evidence: inFiles };
  }
  if (first.boundary === 'tokens') {
    return {
      classification: 'tokenization',
      evidence: [`The token IDs differ from token ${first.token} on, before any arithmetic.`],
    };
  }

  const evidence = tokens.status === 'match' ? [EQUAL_TOKENS] : [];
  if (first.boundary === 'sampling') {
    const isAboutStopping = causes[0]?.id === 'stop-tokens';
    evidence.push(samplingEvidence(observations, first, isAboutStopping));
    return { classification: isAboutStopping ? 'tokenization' : 'numerics', evidence };
  }
  if (filesExplainIt) {
    evidence.push(`A correct run of the candidate's own files gives the same wrong ${place(first)}.`, ...inFiles);
    return { classification: 'artifact', evidence };
  }
  if (filesExplainIt === false) {
    evidence.push(
      `A correct run of the candidate's own files does not give these values at ${place(first)}: the fault is in the run.`,
    );
  } else if (observations.recorder.takesModel && observations.shape) {
    evidence.push(
      "The runtime is taken to have loaded the reference's weights. If it loaded a conversion, name that with --model.",
    );
  }
  return { classification: 'numerics', evidence };
}

function samplingEvidence({ judgedStages }: Observations, first: Divergence, isAboutStopping: boolean): string {
  const what = isAboutStopping ? 'which tokens end the text' : 'the choice of token';
  if (!first.atOrBefore && judgedStages.length > 0) return `Every recorded tensor is right; what is wrong is ${what}.`;
  if (isAboutStopping) return `What is wrong is ${what}.`;
  return 'The token is not the one that it should be. What it was chosen from is not verified, so the fault may be in the model or in the sampler.';
}
