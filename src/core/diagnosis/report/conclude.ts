import { hasErrors } from '../../integrity/finding.ts';
import { boundaryOf, isBoundary, stepName, type Step } from '../../trace/boundaries.ts';
import type { Rung, Walk } from '../ladder/ladder.ts';
import type { Examination, Observations } from '../observations.ts';
import type { Divergence, StageResult, Unexplained } from '../result.ts';
import { classify } from './classify.ts';
import { coverageOf } from './coverage.ts';
import { nextProbe } from './next-probe.ts';
import { doubtAbout, summarizeDivergence, summarizeMatch } from './summary.ts';

type Result = Examination['result'];

/** Draws the verdict from what was measured. */
export function conclude(observations: Observations, { unsearched }: Pick<Walk, 'unsearched'>): Result {
  const { tokenVerdict, rungs, sampling, causes, findings, tokens, quality, headroom, shape } = observations;
  const stages = stagesOf(observations);
  const coverage = coverageOf(observations, stages, unsearched);
  const divergenceAt = (rung: Rung): Divergence => divergenceOf(rung, rungs);
  const wrong = rungs.filter(({ status }) => status === 'diverged');
  const firstDivergence = tokenVerdict?.divergence ?? (wrong.length > 0 ? divergenceAt(wrong[0]) : sampling.divergence);

  const unexplained: Unexplained[] = wrong.flatMap((rung) =>
    rung.pattern ? [{ ...divergenceAt(rung), pattern: rung.pattern }] : [],
  );
  if (tokenVerdict?.divergence && tokenVerdict.proven.length === 0) {
    unexplained.unshift({ ...tokenVerdict.divergence, pattern: tokenVerdict.pattern });
  }
  if (
    sampling.divergence &&
    !sampling.causes.some((cause) => cause.confirmed && cause.divergence === sampling.divergence)
  ) {
    unexplained.push({
      ...sampling.divergence,
      pattern: ['A sampled token does not follow from the logits by the claimed settings.'],
    });
  }

  const { classification, evidence } = classify(observations, firstDivergence);
  const doubt = observations.doubt ?? doubtAbout(stages);
  const withoutAlarm = doubt ? 'inconclusive' : 'match';
  const verdict = classification ? 'diverged' : withoutAlarm;
  const result: Result = {
    verdict,
    summary: '',
    classification,
    evidence,
    firstDivergence,
    causes,
    unexplained,
    faultyProbes: rungs.filter(({ status }) => status === 'faulty-probe').map(divergenceAt),
    tokens,
    stages,
    coverage,
    findings,
    headroom,
    shape,
    quality: verdict === 'match' ? quality : null,
    nextProbe: nextProbe(causes, unexplained, stages, coverage),
    warnings: [],
  };
  return { ...result, summary: summarize(result, observations, doubt), warnings: warningsFor(result, observations) };
}

function summarize(result: Result, { roundedWeights }: Observations, doubt: string | null): string {
  if (result.verdict === 'diverged') return summarizeDivergence(result);
  return doubt ? `No answer. ${doubt}.` : summarizeMatch(result, roundedWeights);
}

function stagesOf({ steps, rungs, recordings, totalErrors }: Observations): StageResult[] {
  const byName = new Map(rungs.map((rung) => [rung.name, rung]));
  const shown = steps.filter(({ name, step }) => isBoundary(step) || byName.has(name));
  return shown.map(({ name, step, layer }) => {
    const { status = 'not-recorded', judgement = null, cause = null } = byName.get(name) ?? {};
    return {
      name,
      step,
      layer,
      status,
      cause,
      boundary: boundaryOf(step),
      error: judgement?.error ?? null,
      allowance: judgement?.allowance ?? null,
      totalError: totalErrors.get(name) ?? null,
      token: judgement?.token ?? null,
      sampled: recordings.get(name)?.kind === 'sampled',
    };
  });
}

/** A finer step is reported at the first boundary after it that the trace has. */
function divergenceOf(rung: Rung, rungs: Rung[]): Divergence {
  const { token = null, error = 0, allowance = 0 } = rung.judgement ?? {};
  if (isBoundary(rung.step)) return { boundary: boundaryOf(rung.step), layer: rung.layer, token, error, allowance };
  const own = rungs.find(({ name }) => name === stepName(boundaryOf(rung.step) as Step, rung.layer));
  const isSibling = (step: Step): boolean => /^[qk]_proj$/.test(rung.step) && /^([qk]_pre_rope|v)$/.test(step);
  const next = own ?? rungs.slice(rungs.indexOf(rung)).find(({ step }) => isBoundary(step) && !isSibling(step)) ?? rung;
  return { boundary: boundaryOf(next.step), layer: next.layer, token, error, allowance, step: rung.step };
}

function warningsFor(
  { firstDivergence: first, stages, verdict, findings }: Result,
  observations: Observations,
): string[] {
  const warnings = [...observations.warnings, ...(observations.tokenVerdict?.warnings ?? [])];
  if (verdict === 'match' && hasErrors(findings)) {
    warnings.push("The candidate's files still have errors. This run matches with its runtime patch, on this prompt.");
  }
  if (first && first.layer !== null && cancelsOut(first, stages)) {
    warnings.push(
      'The logits still agree with the reference on this prompt: the divergence cancels out, or is another convention.',
    );
  }
  return warnings;
}

/** Whether the logits are as near to the reference's own run as if nothing had gone wrong. */
function cancelsOut(first: Divergence, stages: StageResult[]): boolean {
  const logits = stages.find(({ name }) => name === 'logits');
  if (logits?.status !== 'match' || logits.totalError === null) return false;
  return logits.totalError < first.error / 100 && logits.totalError < 10 * (logits.allowance ?? 0);
}
