import { join } from 'node:path';
import {
  parseHarnessConfig,
  type HarnessInput,
  type HarnessRequest,
  type SurfaceName,
} from '../../core/config/request.ts';
import { FaultlineError } from '../../core/errors.ts';
import { commandLine } from '../../core/harness/command-line.ts';
import { assembleResult, type RunIdentity } from '../../core/harness/assemble-result.ts';
import type { HarnessResult } from '../../core/harness/result.ts';
import { Redactor } from '../../core/investigation/redaction/redactor.ts';
import type { Task } from '../../core/task.ts';
import { writeTraceFile } from '../../core/trace/trace-file.ts';
import { writeJsonFile } from '../config/json-file.ts';
import { dataFolder } from '../files/paths.ts';
import { openHistory } from '../history/history.ts';
import { recordVerdict } from '../history/record-verdict.ts';
import { findModel, modelReference } from './local-model.ts';
import { planRun, type HarnessPlan } from './plan.ts';
import { openSurface } from './surfaces/open-surface.ts';
import type { RunnerPage } from './surfaces/page.ts';
import type { WorkloadContext, WorkloadResult } from './workloads/workload.ts';

/** What the command prints under `--json`, less `ok`; also the content of its saved report. */
interface HarnessReply {
  surface: string;
  request: HarnessRequest;
  result: HarnessResult;
}

const TRACE_ROLE = 'candidate';

/** Runs debug, verify or bench, and saves the run in history and as a report. `window` replaces the headless browser. */
export async function runHarness(input: HarnessInput, window: RunnerPage | null, task: Task): Promise<HarnessReply> {
  const { request } = parseHarnessConfig(input);
  const reference = modelReference(request);
  const plan = await planRun(input, reference === null ? null : await findModel(reference, task));
  const subject = [plan.model?.artifact.name, request.workload === 'inference' ? '' : request.workload];
  const title = [input.command, ...subject].filter(Boolean).join(' ');

  const judged = await recordVerdict({ kind: input.command, title, request: input }, async (runId) => {
    const { savedTrace, ...parts } = await runWorkload(plan, window, task);
    const result = assembleResult(parts, identify(input, plan, parts.surface ?? 'node', runId));
    return {
      verdict: result.verdict,
      result,
      traces: savedTrace ? { [TRACE_ROLE]: writeTraceFile(savedTrace) } : undefined,
      environment: { adapter: result.deviceInfo?.name },
    };
  });
  const result = { ...judged, tracePath: judged.runId ? openHistory().tracePath(judged.runId, TRACE_ROLE) : null };
  const reply = { surface: result.surface ?? 'node', request, result };
  const report = Redactor.forVariables(process.env).value({ schemaVersion: 1, ...reply });
  await writeJsonFile(result.reportInfo.path, report).catch((error: Error) => {
    result.warnings.push(`The report was not saved. ${error.message}`);
  });
  return reply;
}

function identify(input: HarnessInput, plan: HarnessPlan, surface: SurfaceName, runId: string): RunIdentity {
  const { command } = input;
  const { model, request } = plan;
  const { config, origins } = request.workload === 'parity' ? plan.shared : plan.on[surface];
  const time = new Date().toISOString().replaceAll(':', '-');
  return {
    command,
    workload: request.workload,
    model: model && { name: model.artifact.name, format: model.artifact.format, path: model.path },
    runtimeConfig: config,
    origins,
    commandLine: commandLine(input),
    reportInfo: { backend: 'node-fs', path: join(dataFolder(), 'reports', `${time}-${command}-${runId}.json`) },
    runId,
  };
}

async function runWorkload(plan: HarnessPlan, window: RunnerPage | null, task: Task): Promise<WorkloadResult> {
  await using surfaces = new AsyncDisposableStack();
  // A failure is reported with the surface that it happened on.
  let current: string | undefined;
  const context: WorkloadContext = {
    plan,
    task,
    async open(choice) {
      current = choice;
      const surface = surfaces.adopt(await openSurface(choice, plan, window, task), (opened) => opened.close());
      current = surface.name;
      return surface;
    },
  };
  try {
    const parts = await dispatch(context);
    return { ...parts, warnings: [...plan.warnings, ...(parts.warnings ?? [])] };
  } catch (error) {
    if (error instanceof FaultlineError) error.details.surface ??= current;
    throw error;
  }
}

/** Each is loaded when it is asked for: only some need the CPU reference and the diagnosis. */
async function dispatch(context: WorkloadContext): Promise<WorkloadResult> {
  const { model, request } = context.plan;
  if (!model) return (await import('./workloads/kernels.ts')).verifyKernels(context);
  const withModel = { ...context, model };
  if (request.workload === 'parity') return (await import('./workloads/parity.ts')).compareSurfaces(withModel);
  switch (request.intent) {
    case 'debug':
      return (await import('./workloads/debug.ts')).debugInference(withModel);
    case 'verify':
      return (await import('./workloads/verify.ts')).verifyInference(withModel);
    case 'bench':
      return (await import('./workloads/bench.ts')).benchInference(withModel);
  }
}
