import { STAGE_ALIASES, type ProbeConfig } from '../../config/runtime-schema.ts';
import { FaultlineError } from '../../errors.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { parseStepName, stepName, type Step } from '../../trace/boundaries.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import type { ProbeReading } from '../surface.ts';
import { tensorStats } from './tensor-stats.ts';

const DEFAULT_DIMS = 8;

/** A probe at one step of one layer, with its tokens as indexes into the sequence. */
export interface ProbeSite {
  probe: ProbeConfig;
  id: string;
  name: string;
  layer: number | null;
  tokens: number[];
}

export function probeSites(probe: ProbeConfig, { layerCount, stages }: ModelSpec, promptLength: number): ProbeSite[] {
  const id = probe.id ?? probe.stage;
  const tokens = (probe.tokens ?? [0]).map((token) => (token < 0 ? promptLength + token : token));
  if (tokens.some((token) => token < 0)) {
    throw badProbe(id, `counts back past the start of the prompt, which has ${promptLength} tokens`);
  }
  const site = (step: Step, layer: number | null): ProbeSite => ({
    probe,
    id,
    name: stepName(step, layer),
    layer,
    tokens,
  });
  if (probe.stage === 'pre_final_norm') return [site('layer_output', layerCount - 1)];
  const step = (STAGE_ALIASES[probe.stage as keyof typeof STAGE_ALIASES] ?? probe.stage) as Step;
  if (parseStepName(step)) return [site(step, null)];
  const layers = chosenLayers(probe.layers, layerCount, `The probe "${id}"`);
  const hasStep = (layer: number): boolean => stages.some((stage) => stage.step === step && stage.layer === layer);
  // Unless layers are named, a probe reads those that have its step.
  const having = probe.layers || !layers.some(hasStep) ? layers : layers.filter(hasStep);
  return having.map((layer) => site(step, layer));
}

export function chosenLayers(layers: number[] | null | undefined, layerCount: number, subject: string): number[] {
  const missing = layers?.find((layer) => layer >= layerCount);
  if (missing !== undefined) {
    const message = `${subject} names layer ${missing}, but the model's layers are 0 to ${layerCount - 1}.`;
    throw new FaultlineError('invalid-config', message, { layer: missing });
  }
  return layers ? [...new Set(layers)].sort((a, b) => a - b) : Array.from({ length: layerCount }, (_, layer) => layer);
}

/** `recording` starts at token 0. A token that the run did not reach gives a warning in place of a reading. */
export function readProbe(
  { probe, id, name, layer, tokens }: ProbeSite,
  recording: DenseRecording | undefined,
): { readings: ProbeReading[]; warnings: string[] } {
  if (!recording) {
    return { readings: [], warnings: [`The probe "${id}" read nothing: this model has no ${probe.stage}.`] };
  }
  const { width, rows } = recording;
  const dims = probe.dims ?? Array.from({ length: Math.min(DEFAULT_DIMS, width) }, (_, dim) => dim);
  const outside = dims.find((dim) => dim >= width);
  if (outside !== undefined) throw badProbe(id, `names dim ${outside}, but ${name} has dims 0 to ${width - 1}`);

  const readings = tokens
    .filter((token) => token < rows.length)
    .map((token): ProbeReading => {
      const row = recording.values.subarray(token * width, (token + 1) * width);
      const values = dims.map((dim) => (Number.isFinite(row[dim]) ? row[dim] : (String(row[dim]) as 'NaN')));
      const stats = probe.stats === false ? null : tensorStats(row);
      return { id, stage: probe.stage, name, layer, token, dims, values, stats };
    });
  const warnings = tokens
    .filter((token) => token >= rows.length)
    .map((token) => `The probe "${id}" did not read token ${token}: the run fed ${rows.length} tokens.`);
  return { readings, warnings };
}

function badProbe(id: string, problem: string): FaultlineError {
  return new FaultlineError('invalid-config', `The probe "${id}" ${problem}.`, { key: 'shared.debug.probes' });
}
