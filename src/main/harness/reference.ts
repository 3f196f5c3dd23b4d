import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { examineTrace } from '../../core/diagnosis/examine.ts';
import type { RunDiagnosis } from '../../core/harness/result.ts';
import { loadModel } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import type { Task } from '../../core/task.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { withAllCores } from '../compute/threads.ts';
import { openModel } from '../models/resolve.ts';
import type { LocalModel } from './local-model.ts';

/** The model as the config says to run it, but at full precision, so that an overflow is a divergence. */
export async function referenceModel({ artifact }: LocalModel, config: RuntimeConfig, task: Task): Promise<Model> {
  const patch = { ...config.model, precision: undefined };
  return applyModelPatch(await loadModel(artifact), patch, (name) => openModel(name, task));
}

/** Judges each boundary of a GPU run on its own input, with the very weights that the GPU had. */
export async function diagnoseRun(trace: Trace, reference: Model, task: Task): Promise<RunDiagnosis> {
  const { prompt: text = '', messages } = trace.metadata;
  const tokenizer = await reference.tokenizer();
  const evidence = {
    trace,
    reference,
    tokenizer,
    prompt: { text, messages },
    files: null,
    findings: [],
    fixable: null,
  };
  return (await withAllCores(() => examineTrace(evidence, task))).result;
}
