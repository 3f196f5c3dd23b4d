// A GGUF of an architecture that only Transformers runs: the reference's stages, with the GGUF's weights and settings.
import type { GgufArtifact, SafetensorsArtifact } from '../../core/formats/artifact.ts';
import { openQuestions } from '../../core/formats/finding.ts';
import type { Comparison } from '../../core/integrity/compare/compare-weights.ts';
import { comparePairs } from '../../core/integrity/pairing/compare-pairs.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import type { Model } from '../../core/model/model.ts';
import { moduleRunnerOf } from '../../core/model/modules/module-graph.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import { loadTokenizer } from '../../core/model/tokenizer/load-tokenizer.ts';
import { once } from '../../core/once.ts';
import type { Task } from '../../core/task.ts';
import type { Gap } from '../../core/trace/trace.ts';

export interface PairedGguf {
  model: Model;
  comparison: Comparison;
  /** What keeps a run of `model` from standing for the file. */
  unpaired: Gap[];
}

export async function pairGguf(
  gguf: GgufArtifact,
  reference: { artifact: SafetensorsArtifact; model: Model },
  task: Task,
): Promise<PairedGguf> {
  refuseDamage(gguf.name, gguf.findings);
  const byTensor = new Map(reference.model.weights.values().map((weight) => [weight.stored.name, weight]));
  const { found, changedSettings, ...comparison } = await comparePairs(gguf, reference.artifact, task, byTensor);
  const nameOf = (tensor: string): string => byTensor.get(tensor)?.name ?? tensor;

  const weights = new Map(reference.model.weights);
  for (const [tensor, own] of found) {
    const source = byTensor.get(tensor);
    const fits = source && own.columns === source.columns && own.rows >= source.rows;
    if (fits) weights.set(source.name, { ...own, name: source.name, rows: source.rows });
  }
  const config = (moduleRunnerOf(reference.model.spec)?.configKeys() ?? []).flatMap(({ key }) => {
    const value = changedSettings.get(key.split('.').at(-1) as string);
    return value === undefined ? [] : [[key, value] as const];
  });
  const tokenizer = once(() => loadTokenizer(gguf));
  const model = { ...reference.model, name: gguf.name, format: gguf.format, weights, tokenizer };
  return {
    model: config.length > 0 ? await applyModelPatch(model, { config: Object.fromEntries(config) }) : model,
    comparison: {
      ...comparison,
      weights: comparison.weights.map((weight) => ({ ...weight, name: nameOf(weight.name) })),
      findings: comparison.findings.map((finding) => ({
        ...finding,
        weight: finding.weight && nameOf(finding.weight),
      })),
    },
    unpaired: openQuestions(comparison.findings).map(({ message }) => ({
      what: message,
      next: 'Diagnose it using --with llama.cpp, which runs the file as it is.',
    })),
  };
}
