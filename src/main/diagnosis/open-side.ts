import { basename } from 'node:path';
import { holdsNonFinite } from '../../core/diagnosis/judging/non-finite.ts';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import { errorsIn } from '../../core/formats/finding.ts';
import { importTrace, isTrace, type ImportOptions } from '../../core/importers/import-trace.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import type { Model } from '../../core/model/model.ts';
import type { Task } from '../../core/task.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { locate } from '../files/disk.ts';
import { runCheck } from '../integrity/run-check.ts';
import { findAdapted, openAdapted } from '../models/adapted.ts';
import { hubReference } from '../models/hub/address.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { openRunnable, type EngineRequest } from './open-runnable.ts';

/** One side of a diagnosis, found but not yet read. */
export interface Located {
  kind: 'model' | 'trace';
  name: string;
  path: string;
  /** Reads the trace in place of `importTrace`: one row of a batch. */
  read?: (options: ImportOptions) => Promise<Trace | null>;
  /** The model, where one of our families has opened it already. Its files have not been checked. */
  opened?: Model;
  /** Gives the check of its files, where that has begun already. */
  checked?: () => Promise<CheckResult>;
}

export async function locateSide(reference: string, task: Task): Promise<Located> {
  const path = await resolveModelPath(reference, task);
  const location = await locate(path);
  const localName = location.name ?? location.file ?? location.folder.name;
  const name = hubReference(reference) ?? localName;
  return { kind: (await isTrace(location)) ? 'trace' : 'model', name, path };
}

export async function readTrace({ name, path, read }: Located, options: ImportOptions, task: Task): Promise<Trace> {
  const trace = await (read ? read(options) : importTrace(await locate(path), options, task));
  if (trace) return trace;
  throw new FaultlineError('not-a-trace', `${name} holds no tensors of a run. Capture it again with tracing on.`);
}

/** A run that has overflowed is never a reference. */
export async function readReferenceTrace(side: Located, options: ImportOptions, task: Task): Promise<Trace> {
  const trace = await readTrace(side, options, task);
  for (const [name, recording] of trace.recordings) {
    if (!holdsNonFinite(name, recording)) continue;
    const message = `The reference's ${name} holds NaN or infinity, so it cannot be trusted. Capture it again in F32.`;
    throw new FaultlineError('damaged-reference', message, { tensor: name });
  }
  return trace;
}

export interface CheckedModel extends Located {
  model: Model;
  check: Pick<CheckResult, 'findings'>;
  /** Where it is a base with an adapter: the two together. `path` is then the adapter's. */
  merged?: Artifact;
}

/** Checks a side that is no trace. */
export async function checkSide(
  { name, path, report, checked }: Located & { report?: string },
  task: Task,
): Promise<CheckResult> {
  if (checked) return checked();
  try {
    return await runCheck({ path, report }, task);
  } catch (error) {
    if (!(error instanceof FaultlineError) || !error.details.isForeign) throw error;
    const message =
      `${name} is neither a model nor a trace. A model is safetensors, GGUF or RDRR. A trace is a file from ` +
      `"faultline capture", a log of llama-eval-callback, Doppler's JSON, or tensors saved as .npy, .npz or safetensors.`;
    throw new FaultlineError('no-model', message, { path });
  }
}

type ReferenceRequest = EngineRequest & Pick<DiagnosisRequest, 'adapter'>;

/** A damaged or unfinished artifact is never a reference. */
export async function openReference(side: Located, request: ReferenceRequest, task: Task): Promise<CheckedModel> {
  const adapted = await findAdapted(side.path, request.adapter, task);
  if (!adapted) {
    return {
      ...side,
      check: await checkReference(side, task),
      model: side.opened ?? (await openRunnable(side.path, request, task)),
    };
  }
  await checkReference({ kind: 'model', name: basename(adapted.adapter), path: adapted.file }, task);
  const check = await checkReference({ kind: 'model', name: basename(adapted.base), path: adapted.base }, task);
  const merged = await openAdapted(adapted);
  const model = await openRunnable(adapted.base, request, task, merged);
  return { kind: 'model', name: model.name, path: adapted.adapter, check, model, merged };
}

async function checkReference(side: Located, task: Task): Promise<CheckResult> {
  const check = await checkSide(side, task);
  const errors = errorsIn(check.findings);
  if (errors.length > 0) {
    const message = `The reference ${side.name} is damaged or unfinished, so it cannot be trusted. ${errors[0].message}`;
    throw new FaultlineError('damaged-reference', message, { findings: errors });
  }
  return check;
}
