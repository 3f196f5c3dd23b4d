import { basename, isAbsolute } from 'node:path';
import { describePatch } from '../../core/config/describe-patch.ts';
import { parseLayers } from '../../core/diagnosis/against-model/chosen-layers.ts';
import { judgeControl, withoutControl } from '../../core/diagnosis/report/control.ts';
import { withModules } from '../../core/diagnosis/report/name-modules.ts';
import { settledPromptWarning } from '../../core/diagnosis/report/settled-prompt.ts';
import { tellingOnce } from '../../core/diagnosis/report/so-far.ts';
import {
  DIAGNOSIS_RUN,
  type DiagnosisRequest,
  type DiagnosisResult,
  type TraceRole,
} from '../../core/diagnosis/result.ts';
import { TEXT_PREFIX } from '../../core/diagnosis/server/address.ts';
import { FaultlineError } from '../../core/errors.ts';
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
import { notDownloaded } from '../models/resolve.ts';
import { addressOf, findAnswers } from '../server/find-answers.ts';
import { refuseFlags, serverFlagsOf } from '../server/flags.ts';
import { patchesTheRun } from './capture-request.ts';
import { diagnoseAlone, NO_REFERENCE } from './diagnose-alone.ts';
import { shownRowOf } from './examine-batch.ts';
import type { Setting } from './examine-candidate.ts';
import { lookAhead } from './look-ahead.ts';
import { locateSide, openReference, type CheckedModel, type Located } from './open-side.ts';
import { whatToKeep } from './recipe.ts';
import { examineControl, examineInRuntime, recordedSide, runtimeOf } from './recorded-side.ts';
import type { CandidateRunner } from './run-candidate.ts';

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
): Promise<{ result: DiagnosisResult; traces: Record<TraceRole, Trace> }> {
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
  const ranged = request.layers === undefined ? null : await notDownloaded(request.reference);
  const reference: Located = ranged
    ? { kind: 'model', name: ranged, path: ranged }
    : await locateSide(request.reference, task);
  if (reference.kind === 'trace') refusePromptLength(request, reference);
  if (reference.kind === 'trace') refuseFlags({ '--layers': request.layers }, 'a reference that is a trace');
  if (request.layers !== undefined) refuseFlags({ '--control': request.control }, '--layers');
  const loaded = request.model === undefined ? null : await locateSide(request.model, task);
  const control = request.control === undefined ? null : await locateSide(request.control, task);
  if (candidate.kind === 'trace' && patchesTheRun(config)) {
    throw usage(`${candidate.name} is a trace, and a runtime config can only patch a model's run. Leave it out.`);
  }
  if (loaded && (loaded.kind !== 'model' || (candidate.kind !== 'trace' && !runtime))) {
    throw usage(
      "--model names the model that a trace's runtime loaded. It must be a model, and the candidate a trace.",
    );
  }

  if (request.adapter !== undefined && reference.kind === 'trace') {
    throw usage(`${reference.name} is a trace, and an adapter can only be merged into a model. Give its base instead.`);
  }

  const onFirstWrong = tellingOnce((finding) => task.onFinding?.(finding));
  const examineAgainst = async (opened: CheckedModel | null, side = candidate): ReturnType<typeof diagnose> => {
    // A wrong number is refused before the candidate is run.
    if (opened && request.layers !== undefined) parseLayers(request.layers, opened.model.spec);
    const setting: Setting = {
      request,
      config,
      reference: opened ?? reference,
      runCandidate,
      keeps,
      onFirstWrong,
      task,
    };
    const worst = await examineInRuntime(side, loaded, setting);
    const { examined, batch } = worst;
    const asked = worst.setting.request;
    // A control is run on the candidate's own prompt.
    const sameInput = { prompt: asked.prompt ?? (asked.chat ? undefined : examined.candidate.metadata.prompt) };
    const controlSetting = {
      ...worst.setting,
      onFirstWrong: undefined,
      request: {
        ...asked,
        ...sameInput,
        promptTokens: sameInput.prompt === undefined ? asked.promptTokens : undefined,
        precision: undefined,
        weights: undefined,
        activations: undefined,
        report: undefined,
      },
    };
    const result: DiagnosisResult = {
      ...examined.result,
      ...(opened && { stages: withModules(examined.result.stages, opened.model) }),
      control: control
        ? judgeControl(examined, await examineControl(await shownRowOf(control, worst), controlSetting))
        : withoutControl(examined),
      candidate: examined.side,
      reference: examined.referenceSide,
      ...(batch && { batch }),
    };
    return {
      result,
      traces: { candidate: examined.candidate, expected: examined.expected, reference: examined.reference },
    };
  };
  const examine = async (): ReturnType<typeof diagnose> => {
    if (!ranged) {
      const sides = await lookAhead({ candidate, reference }, { request, config, onFirstWrong }, task);
      const opened = reference.kind === 'model' ? await openReference(sides.reference, request, task) : null;
      return examineAgainst(opened, sides.candidate);
    }
    const { withRangedReference } = await import('./ranged-reference.ts');
    return withRangedReference({ name: ranged, candidate, request }, examineAgainst, task);
  };
  return withAllCores(() => withGpuProducts(request.engine, examine));
}

function refusePromptLength({ promptTokens }: DiagnosisRequest, { name }: Located): void {
  if (promptTokens === undefined) return;
  throw usage(`${name} is a trace, and its tokens are the prompt. Leave out --prompt-tokens, or record a longer run.`);
}

function usage(message: string): FaultlineError {
  return new FaultlineError('usage', message);
}
