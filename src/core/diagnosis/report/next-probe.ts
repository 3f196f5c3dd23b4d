import { FINER_STEPS, LAYER_BOUNDARIES } from '../../trace/boundaries.ts';
import type { Cause, Coverage, Probe, StageResult, Unexplained } from '../result.ts';
import { list, numbered } from '../../wording.ts';
import { place } from '../labels.ts';

function probing(steps: readonly string[], layers: number[], token: number | null): Probe['patch'] {
  const probes = steps.map((stage) => ({ id: stage, stage, layers, tokens: [token ?? -1] }));
  return { shared: { debug: { probes } } };
}

/** The run that would tell most, as a runtime patch. Null where nothing is left open. */
export function nextProbe(
  causes: Cause[],
  unexplained: Unexplained[],
  stages: StageResult[],
  coverage: Coverage,
): Probe | null {
  const tied = causes.find((cause) => cause.indistinguishableFrom.length > 0);
  if (tied) {
    const both = list([tied.id, ...tied.indistinguishableFrom]);
    const layers = tied.layers.slice(0, 1);
    const missing = stages.filter(({ layer, status }) => layer === layers[0] && status === 'not-recorded');
    if (missing.length === 0) {
      const reason = `${both} give the same values here. A longer run, in F32 if it can be, separates them.`;
      return { reason, patch: { inference: { generation: { maxTokens: 64 } } } };
    }
    const steps = missing.map(({ step }) => step);
    const reason = `${both} give the same recorded values. Record ${list(steps)} in ${numbered('layer', layers)} to tell them apart.`;
    return { reason, patch: probing(steps, layers, null) };
  }

  const [open] = unexplained;
  if (open && open.boundary !== 'tokens' && open.boundary !== 'sampling') return probeBefore(open, stages);
  const isRight = causes.length === 0 && unexplained.length === 0;
  if (isRight && coverage.decodeRows === 0 && coverage.boundariesCompared > 0) {
    const trace = { enabled: true, categories: ['all'], maxDecodeSteps: 4 };
    return {
      reason: 'Only prefill was compared. Trace a few decode steps too.',
      patch: { shared: { debug: { trace } } },
    };
  }
  return null;
}

/** Halves the distance from the last recorded stage where that spans layers; else goes inside the stage. */
function probeBefore(open: Unexplained, stages: StageResult[]): Probe {
  const at = stages.findIndex(({ status, cause }) => status === 'diverged' && cause === null);
  const lastRecorded = stages.findLastIndex(({ status }, index) => index < at && status !== 'not-recorded');
  const between = stages.slice(lastRecorded + 1, at).filter(({ layer }) => layer !== null);
  const layers = [...new Set(between.flatMap(({ layer }) => layer ?? []))];
  if (layers.length > 1) {
    const reason = `The fault lies somewhere in ${numbered('layer', layers)}. Record each one's output.`;
    return { reason, patch: probing(['layer_output'], layers, open.token) };
  }
  const finer = Object.entries(FINER_STEPS).flatMap(([step, boundary]) => (boundary === open.boundary ? [step] : []));
  const steps = between.length > 0 ? between.map(({ step }) => step) : finer;
  if (steps.length > 0) {
    const reason = `Record ${list(steps)} before ${place(open)}, to see which goes wrong first.`;
    return { reason, patch: probing(steps, layers.length > 0 ? layers : [open.layer ?? 0], open.token) };
  }
  const isInLayer = (LAYER_BOUNDARIES as readonly string[]).includes(open.boundary);
  const reason = `${place(open)} is one operation, and its input is right. Read its values, and test that kernel alone.`;
  return { reason, patch: probing([open.boundary], isInLayer ? [open.layer ?? 0] : [0], open.token) };
}
