import type { SurfaceName } from '../../config/request.ts';
import type { Divergence } from '../../diagnosis/result.ts';
import { sameJson } from '../../formats/json.ts';
import type { Trace } from '../../trace/trace.ts';
import { formatNumber } from '../../wording.ts';
import { check, skippedCheck, type Check, type WorkloadJudgement, type RunDiagnosis } from '../result.ts';
import { boundaryDistances, describeExcess, describePlace, sharedPrefix } from './trace-distance.ts';

/** One surface's run, and how it compares with the CPU reference under the config that both surfaces share. */
export interface SurfaceRun {
  surface: SurfaceName;
  promptTokens: number[];
  generatedTokens: number[];
  trace: Trace;
  diagnosis: RunDiagnosis;
}

type ParityJudgement = Pick<WorkloadJudgement, 'checks' | 'classification' | 'firstDivergence' | 'causes'>;

interface SurfaceDifference {
  divergence: Divergence;
  /** The one surface that the CPU reference disagrees with there. */
  faulty: SurfaceRun | null;
}

/** A fault that both surfaces have is no matter of parity. `sameSampling`: both were told to sample and stop alike. */
export function judgeParity(runs: [SurfaceRun, SurfaceRun], sameSampling: boolean): ParityJudgement {
  const [first, second] = runs;
  if (!sameJson(first.promptTokens, second.promptTokens)) {
    const difference = tokenDifference(runs, 'tokens', sharedPrefix(first.promptTokens, second.promptTokens));
    const skipped = ['boundaries', 'output'].map((name) => skippedCheck(name, 'The surfaces ran different tokens.'));
    return conclude(difference, [failure('tokens', difference), ...skipped]);
  }
  const tokens = check('tokens', true, `Both surfaces ran the same ${first.promptTokens.length} prompt tokens.`);

  const distances = boundaryDistances(first.trace, second.trace);
  const inBoundaries = distances.map((distance) => differenceAt(distance, runs)).find((found) => found !== null);
  const worst = Math.max(...distances.map(({ error }) => error));
  const boundaries = inBoundaries
    ? failure('boundaries', inBoundaries)
    : check('boundaries', true, `All ${distances.length} boundaries agree (worst error ${formatNumber(worst, 2)}).`);
  if (sameJson(first.generatedTokens, second.generatedTokens)) {
    const output = check('output', true, `Both generated the same ${first.generatedTokens.length} tokens.`);
    return conclude(inBoundaries, [tokens, boundaries, output]);
  }

  const at = sharedPrefix(first.generatedTokens, second.generatedTokens);
  const differs = `The output differs from generated token ${at}`;
  if (inBoundaries) return conclude(inBoundaries, [tokens, boundaries, check('output', false, `${differs}.`)]);
  if (sameSampling && !runs.some((run) => isWrongAt(run, 'sampling'))) {
    const tie = `${differs}, where each chose rightly from logits that agree: rounding decided a near tie.`;
    return conclude(undefined, [tokens, boundaries, check('output', true, tie)]);
  }
  const inSampling = tokenDifference(runs, 'sampling', first.promptTokens.length + at - 1);
  return conclude(inSampling, [tokens, boundaries, failure('output', inSampling)]);
}

/** The reference judges each stage on its own input, so it sees faults far below the distance between whole runs. */
function differenceAt(
  { name, ...distance }: Divergence & { name: string },
  runs: SurfaceRun[],
): SurfaceDifference | null {
  const wrong = runs.flatMap((run) => {
    const stage = run.diagnosis.stages.find((each) => each.name === name && each.status === 'diverged');
    return stage ? [{ run, stage }] : [];
  });
  if (wrong.length !== 1 || distance.error === 0) {
    return distance.error > distance.allowance ? { divergence: distance, faulty: null } : null;
  }
  const [{ run, stage }] = wrong;
  const { token, error, allowance } = stage;
  const divergence = { ...distance, token, error: error ?? distance.error, allowance: allowance ?? distance.allowance };
  return { divergence, faulty: run };
}

/** Not only at its first divergence, since a fault that both surfaces have may come before. */
function isWrongAt({ diagnosis }: SurfaceRun, boundary: 'tokens' | 'sampling'): boolean {
  return [diagnosis.firstDivergence, ...diagnosis.causes, ...diagnosis.unexplained].some(
    (fault) => fault?.boundary === boundary,
  );
}

function tokenDifference(runs: SurfaceRun[], boundary: 'tokens' | 'sampling', token: number): SurfaceDifference {
  const wrong = runs.filter((run) => isWrongAt(run, boundary));
  const divergence = { boundary, layer: null, token, error: 1, allowance: 0 };
  return { divergence, faulty: wrong.length === 1 ? wrong[0] : null };
}

function failure(name: string, { divergence, faulty }: SurfaceDifference): Check {
  const excess = divergence.allowance > 0 ? ` (${describeExcess(divergence)})` : '';
  const blame = faulty ? ` The ${faulty.surface} surface is the one that diverges from the CPU reference.` : '';
  return check(name, false, `Node and the browser first differ at ${describePlace(divergence)}${excess}.${blame}`);
}

function conclude(difference: SurfaceDifference | undefined, checks: Check[]): ParityJudgement {
  if (!difference) return { checks, classification: null, firstDivergence: null, causes: [] };
  const { divergence, faulty } = difference;
  const causes = (faulty?.diagnosis.causes ?? []).filter(({ boundary }) => boundary === divergence.boundary);
  return { checks, classification: 'surface-parity', firstDivergence: divergence, causes };
}
