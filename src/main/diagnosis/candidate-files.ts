import type { ComparedFiles } from '../../core/diagnosis/evidence.ts';
import { FaultlineError } from '../../core/errors.ts';
import { errorsIn, hasErrors, type Finding } from '../../core/formats/finding.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { compareModels } from '../../core/integrity/compare-models.ts';
import type { Comparison } from '../../core/integrity/compare/compare-weights.ts';
import type { Model } from '../../core/model/model.ts';
import { moduleRunnerOf } from '../../core/model/modules/module-graph.ts';
import type { Task } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { openRunnable, type EngineRequest } from './open-runnable.ts';
import { checkSide, type CheckedModel, type Located } from './open-side.ts';
import { pairGguf, type PairedGguf } from './paired-gguf.ts';

type InspectedFiles =
  | { files: ComparedFiles; findings: Finding[]; paired?: PairedGguf }
  /** Too damaged to load. */
  | { files: null; findings: Finding[]; reason: string };

/** Checks the files that a candidate runs, and compares them with the reference's where that is a model. */
export async function inspectFiles(
  side: Located & { report?: string },
  reference: CheckedModel | null,
  request: EngineRequest,
  task: Task,
): Promise<InspectedFiles> {
  const { path } = side;
  if (reference?.path === path) {
    const { model, check } = reference;
    return {
      files: { model, path, mismatched: new Set(), correct: new Set(model.weights.keys()) },
      // The user trusts these files, so how they were made is not in question.
      findings: check.findings.filter(({ code }) => code !== 'unverified-conversion'),
    };
  }
  const { findings } = await checkSide(side, task);
  let model, paired;
  try {
    paired = await pairWithModules(path, reference, task);
    // Two models are compared stage by stage, so one engine must describe both.
    const referenceEngine = reference && moduleRunnerOf(reference.model.spec) ? 'transformers' : 'faultline';
    model = paired?.model ?? side.opened ?? (await openRunnable(path, { ...request, referenceEngine }, task));
  } catch (error) {
    if (error instanceof FaultlineError && hasErrors(findings)) return { files: null, findings, reason: error.message };
    throw error;
  }
  if (!reference) return { files: { model, path, mismatched: new Set(), correct: new Set() }, findings };

  const comparison = paired?.comparison ?? (await compareModels(model, reference.model, task));
  return { files: comparedFiles(model, path, comparison), findings: [...comparison.findings, ...findings], paired };
}

export function comparedFiles(model: Model, path: string, comparison: Comparison): ComparedFiles {
  const wrong = errorsIn(comparison.findings);
  const mismatched = new Set(wrong.flatMap(({ weight }) => weight ?? []));
  const correct = new Set(comparison.weights.map(({ name }) => name).filter((name) => !mismatched.has(name)));
  const lowRank = new Map(wrong.flatMap(({ weight, rank }) => (weight && rank ? [[weight, rank] as const] : [])));
  const mispacked = new Map(
    wrong.flatMap((each) => (each.weight && each.pattern === 'packing' ? [[each.weight, each] as const] : [])),
  );
  const { rescaled, fixed } = comparison;
  return { model, path, mismatched, correct, lowRank, mispacked, fixed, rescaled };
}

/** Undefined unless `path` is a GGUF, and Transformers runs the reference. */
async function pairWithModules(
  path: string,
  reference: CheckedModel | null,
  task: Task,
): Promise<PairedGguf | undefined> {
  if (!reference || !moduleRunnerOf(reference.model.spec)) return undefined;
  const gguf = await openArtifact(await locate(path));
  const artifact = reference.merged ?? (await openArtifact(await locate(reference.path)));
  if (gguf.format !== 'gguf' || artifact.format !== 'safetensors') return undefined;
  return pairGguf(gguf, { artifact, model: reference.model }, task);
}
