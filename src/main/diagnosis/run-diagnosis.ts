import { basename, isAbsolute } from 'node:path';
import { describePatch } from '../../core/config/describe-patch.ts';
import { settledPromptWarning } from '../../core/diagnosis/report/settled-prompt.ts';
import { tellingOnce } from '../../core/diagnosis/report/so-far.ts';
import { DIAGNOSIS_RUN, type DiagnosisRequest, type DiagnosisResult } from '../../core/diagnosis/result.ts';
import { TEXT_PREFIX } from '../../core/diagnosis/server/address.ts';
import { advance, type Task } from '../../core/task.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { withGpuProducts } from '../compute/gpu-products.ts';
import { withAllCores } from '../compute/threads.ts';
import { loadRuntimeConfig } from '../config/read-config.ts';
import { useScratchFiles } from '../files/held-file.ts';
import { largestCopy } from '../history/budget.ts';
import { fromHistory } from '../history/database.ts';
import { openHistory } from '../history/history.ts';
import { recordVerdict } from '../history/record-verdict.ts';
import { addressOf, findAnswers } from '../server/find-answers.ts';
import { examineSides, type Diagnosis } from './examine-sides.ts';
import { refuseFlags, serverFlagsOf } from './misuse.ts';
import { diagnoseAlone, NO_REFERENCE } from './diagnose-alone.ts';
import type { Setting } from './examine-candidate.ts';
import { locateSide } from './open-side.ts';
import { whatToKeep } from './recipe.ts';
import { recordedSide, runtimeOf } from './recorded-side.ts';
import type { CandidateRunner } from './run-candidate.ts';
import { locateSides, refusePromptLength } from './sides.ts';

interface DiagnosisServices extends Pick<Setting, 'keeps'> {
  runCandidate?: CandidateRunner;
}

/** Diagnoses, and keeps the run in history, with those of its tensors that cannot be computed again. */
export async function runDiagnosis(
  request: DiagnosisRequest,
  services: DiagnosisServices = {},
  task: Task = {},
): Promise<DiagnosisResult> {
  // An address is refused before the request is kept, since it may hold a secret.
  addressOf(request);
  const mostBytes = largestCopy();
  const previous = fromHistory(() => {
    const history = openHistory();
    const [last] = history.listRuns({ kind: DIAGNOSIS_RUN, limit: 1 });
    return last && history.getRun<DiagnosisRequest, DiagnosisResult>(last.id);
  });
  const warning =
    previous?.result && settledPromptWarning({ request: previous.request, result: previous.result }, request);

  const start = {
    kind: DIAGNOSIS_RUN,
    title: titleOf(request, shortName(request.candidate), shortName(request.reference)),
    request,
  };
  return recordVerdict(start, async (runId) => {
    const { result: found, traces } = await diagnose(request, services, task);
    advance(task, { label: 'Saving the run' });
    const result = { ...found, warnings: [...(warning ? [warning] : []), ...found.warnings], runId };
    return {
      result,
      verdict: result.verdict,
      title: titleOf(request, result.candidate.name, result.reference.name),
      ...(await whatToKeep({ request, result, traces, hasWindow: services.runCandidate !== undefined }, mostBytes)),
    };
  });
}

function titleOf({ runtimeConfig, with: runtime }: DiagnosisRequest, candidate: string, reference: string): string {
  const patch = describePatch(runtimeConfig);
  return `${candidate}${patch && ` with ${patch}`}${runtime ? ` in ${runtime}` : ''} against ${reference || NO_REFERENCE}`;
}

/** For a run that ends before its sides have been found. */
function shortName(reference: string): string {
  if (reference.startsWith(TEXT_PREFIX)) return 'pasted text';
  return isAbsolute(reference) ? basename(reference) : reference;
}

/** Diagnoses, and keeps nothing. */
export async function diagnose(
  request: DiagnosisRequest,
  { runCandidate, keeps }: DiagnosisServices = {},
  task: Task = {},
): Promise<Diagnosis> {
  useScratchFiles();
  const { config } = await loadRuntimeConfig({ patch: request.runtimeConfig });
  const answers = await findAnswers(request);
  if (answers) {
    const { diagnoseAnswers } = await import('../server/diagnose-answers.ts');
    const none: Trace = { tokens: null, recordings: new Map(), metadata: {} };
    const traces = { candidate: none, expected: none, reference: none };
    return { result: await diagnoseAnswers(answers, request, config, task), traces };
  }
  const candidate = await locateSide(request.candidate, task);
  refuseFlags({ ...serverFlagsOf(request), '--greedy': request.greedy }, `a ${candidate.kind}`);
  const runtime = runtimeOf(request, candidate);
  if (candidate.kind === 'trace') refusePromptLength(request, candidate);
  if (request.reference === '') {
    refuseFlags({ '--layers': request.layers }, 'no reference');
    const side = runtime ? recordedSide(candidate, runtime, { request, config, task }) : candidate;
    return diagnoseAlone(side, request, task);
  }
  const sides = await locateSides(candidate, request, config, task);
  const onFirstWrong = tellingOnce((finding) => task.onFinding?.(finding));
  const setting = { request, config, runCandidate, keeps, onFirstWrong, task };
  return withAllCores(() => withGpuProducts(request.engine, () => examineSides(sides, setting)));
}
