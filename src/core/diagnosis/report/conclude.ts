import { hasErrors } from '../../formats/finding.ts';
import { boundaryOf, isBoundary, stepName, type Step } from '../../trace/boundaries.ts';
import type { Gap } from '../../trace/trace.ts';
import type { JudgedStage, Walk } from '../judging/walk.ts';
import type { Conclusion, Observations } from '../observations.ts';
import type { Divergence, StageResult, Unexplained } from '../result.ts';
import { classify } from './classify.ts';
import { coverageOf } from './coverage.ts';
import { followsUnrecorded, gapsOf, unverifiedGap } from './gaps.ts';
import { nextProbe } from './next-probe.ts';
import { summarize } from './summary.ts';

/** Draws the verdict from what was measured. */
export function conclude(observations: Observations, { unsearched }: Pick<Walk, 'unsearched'>): Conclusion {
  const { tokenVerdict, judgedStages, sampling, causes, findings, tokens, quality, headroom, shape } = observations;
  const stages = stagesOf(observations);
  const coverage = coverageOf(observations, stages, unsearched);
  const divergenceAt = (judged: JudgedStage): Divergence => divergenceOf(judged, judgedStages);
  const wrong = judgedStages.filter(({ status }) => status === 'diverged');
  const inRun = wrong.length > 0 ? divergenceAt(wrong[0]) : sampling.divergence;
  const qualifier = mayBeginEarlier(wrong[0], stages, observations) ? { atOrBefore: true as const } : {};
  const firstDivergence = tokenVerdict?.divergence ?? (inRun && { ...inRun, ...qualifier });

  const unexplained: Unexplained[] = wrong.flatMap((judged) =>
    judged.pattern ? [{ ...divergenceAt(judged), pattern: judged.pattern }] : [],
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
  const gaps = gapsOf(observations, stages);
  const withoutAlarm = gaps.length > 0 ? 'inconclusive' : 'match';
  const verdict = classification ? 'diverged' : withoutAlarm;
  const result: Conclusion = {
    verdict,
    summary: '',
    classification,
    evidence,
    firstDivergence,
    gaps: verdict === 'diverged' ? gapsBefore(wrong[0], stages, observations) : gaps,
    causes,
    unexplained,
    faultyProbes: judgedStages.filter(({ status }) => status === 'faulty-probe').map(divergenceAt),
    tokens,
    stages,
    coverage,
    findings,
    headroom,
    shape,
    quality: verdict === 'diverged' ? null : quality,
    nextProbe: null,
    warnings: [],
  };
  return {
    ...result,
    summary: summarize(result, observations),
    nextProbe: wrong[0]?.account ? null : nextProbe(result, observations),
    warnings: warningsFor(result, observations),
  };
}

/** Without a wrong stage, all the stages. */
function stagesBefore(wrong: JudgedStage | undefined, stages: StageResult[]): StageResult[] {
  const at = stages.findIndex(({ name }) => name === wrong?.name);
  return at < 0 ? stages : stages.slice(0, at);
}

/** Whether the fault that shows at `wrong`, or else in sampling, could have begun at an earlier stage. */
function mayBeginEarlier(wrong: JudgedStage | undefined, stages: StageResult[], observations: Observations): boolean {
  if (observations.setAside.length > 0) return true;
  if (stagesBefore(wrong, stages).some(({ status }) => status === 'unverified')) return true;
  const stage = stages.find(({ name }) => name === wrong?.name);
  if (stage) return followsUnrecorded(stage, stages);
  return observations.causes[0]?.id !== 'stop-tokens' && observations.recordings.get('logits')?.kind !== 'dense';
}

/** Once a fault is found, only what could hide an earlier one is left to give. */
function gapsBefore(wrong: JudgedStage | undefined, stages: StageResult[], observations: Observations): Gap[] {
  if (observations.tokenVerdict?.divergence) return observations.setAside;
  return [...observations.setAside, ...unverifiedGap(observations, stagesBefore(wrong, stages), stages)];
}

function stagesOf({ steps, judgedStages, recordings, totalErrors }: Observations): StageResult[] {
  const byName = new Map(judgedStages.map((judged) => [judged.name, judged]));
  const shown = steps.filter(({ name, step }) => isBoundary(step) || byName.has(name));
  const inputsOf = new Map(steps.map(({ name, inputs }) => [name, inputs]));
  const isShown = new Set(shown.map(({ name }) => name));
  const shownSources = (name: string): string[] =>
    (inputsOf.get(name) ?? []).flatMap((input) => (isShown.has(input) ? input : shownSources(input)));
  return shown.map(({ name, step, layer, width, headDim }) => {
    const { status = 'not-recorded', judgement = null, cause = null } = byName.get(name) ?? {};
    return {
      name,
      step,
      layer,
      width,
      headDim,
      inputs: [...new Set(shownSources(name))],
      status,
      cause,
      boundary: boundaryOf(step),
      error: judgement?.error ?? null,
      allowance: judgement?.allowance ?? null,
      ...(judgement?.drift && { drift: judgement.drift.kind }),
      bound: status === 'match' || status === 'unverified' ? (judgement?.bound ?? null) : null,
      totalError: totalErrors.get(name) ?? null,
      token: judgement?.token ?? null,
      sampled: recordings.get(name)?.kind === 'sampled',
    };
  });
}

/** A finer step is reported at the first boundary after it that the trace has. */
function divergenceOf(judged: JudgedStage, judgedStages: JudgedStage[]): Divergence {
  const { token = null, error = 0, allowance = 0 } = judged.judgement ?? {};
  const isCommon = (step: Step): boolean => boundaryOf(step) === step;
  if (isCommon(judged.step)) return { boundary: boundaryOf(judged.step), layer: judged.layer, token, error, allowance };
  const own = judgedStages.find(({ name }) => name === stepName(boundaryOf(judged.step), judged.layer));
  const isSibling = (step: Step): boolean => /^[qk]_proj$/.test(judged.step) && /^([qk]_pre_rope|v)$/.test(step);
  const next =
    own ??
    judgedStages.slice(judgedStages.indexOf(judged)).find(({ step }) => isCommon(step) && !isSibling(step)) ??
    judged;
  return { boundary: boundaryOf(next.step), layer: next.layer, token, error, allowance, step: judged.step };
}

function warningsFor(
  { firstDivergence: first, stages, verdict, findings }: Conclusion,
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
