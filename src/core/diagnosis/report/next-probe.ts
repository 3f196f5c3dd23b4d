import { boundaryOf, stepName } from '../../trace/boundaries.ts';
import { list, numbered } from '../../wording.ts';
import { place } from '../labels.ts';
import type { Conclusion, Observations } from '../observations.ts';
import type { Cause, Probe, StageResult, Unexplained } from '../result.ts';
import type { CaptureTool } from './recorder.ts';

type Concluded = Pick<Conclusion, 'verdict' | 'causes' | 'unexplained' | 'stages' | 'coverage' | 'gaps'>;

type Observed = Pick<Observations, 'recorder' | 'steps'>;

export function probing(steps: readonly string[], layers: number[], token: number | null): Probe['patch'] {
  const probes = steps.map((stage) => ({ id: stage, stage, layers, tokens: [token ?? -1] }));
  return { shared: { debug: { probes } } };
}

/** The run that would tell most. Null where nothing is left open, or this runtime cannot give what would. */
export function nextProbe(found: Concluded, observed: Observed): Probe | null {
  const probe = bestProbe(found, observed);
  return probe && !observed.recorder.takesPatch ? { ...probe, patch: {} } : probe;
}

function bestProbe(
  { verdict, causes, unexplained, stages, coverage, gaps }: Concluded,
  observed: Observed,
): Probe | null {
  const { recorder } = observed;
  const tied = causes.find((cause) => cause.indistinguishableFrom.length > 0);
  if (tied) return probeBetween(tied, stages, recorder);
  const [open] = unexplained;
  if (open && open.boundary !== 'tokens' && open.boundary !== 'sampling') {
    // Until the stages before it are verified, nothing says that this one is to blame.
    if (gaps.length > 0) return null;
    const step = open.step ?? open.boundary;
    const ofRecorded = {
      reason: `What was recorded before ${place({ ...open, boundary: step })} is right.`,
      patch: {},
    };
    const { reason, patch } = recorder.recordsAll ? ofRecorded : probeBefore(open, stages, observed);
    return { reason: `${reason} ${recorder.adviceAt(stepName(step, open.layer))}`.trim(), patch };
  }
  if (verdict !== 'match' || coverage.decodeRows > 0 || !recorder.decodes) return null;
  const trace = { enabled: true, categories: ['all'], maxDecodeSteps: 4 };
  return {
    reason: `Only prefill was compared. Record a few decode steps too${recorder.recordsAll ? ', with --decode-steps 4' : ''}.`,
    patch: { shared: { debug: { trace } } },
  };
}

function probeBetween(tied: Cause, stages: StageResult[], { decodes, recordsAll }: CaptureTool): Probe {
  const both = list([tied.id, ...tied.indistinguishableFrom]);
  const layers = tied.layers.slice(0, 1);
  const missing = stages.filter(({ layer, status }) => layer === layers[0] && status === 'not-recorded');
  if (missing.length === 0 || recordsAll) {
    const reason = `${both} give the same values here. A longer ${decodes ? 'run' : 'prompt'}, in F32 if it can be, separates them.`;
    return { reason, patch: { inference: { generation: { maxTokens: 64 } } } };
  }
  const steps = missing.map(({ step }) => step);
  const reason = `${both} give the same recorded values. Record ${list(steps)} in ${numbered('layer', layers)} to tell them apart.`;
  return { reason, patch: probing(steps, layers, null) };
}

/** Halves the distance from the last recorded stage where that spans layers; else goes inside the stage. */
function probeBefore(open: Unexplained, stages: StageResult[], observed: Observed): Probe {
  const at = stages.findIndex(({ status, cause }) => status === 'diverged' && cause === null);
  const lastRecorded = stages.findLastIndex(({ status }, index) => index < at && status !== 'not-recorded');
  const between = stages.slice(lastRecorded + 1, at).filter(({ layer }) => layer !== null);
  const layers = [...new Set(between.flatMap(({ layer }) => layer ?? []))];
  if (layers.length > 1) {
    const reason = `The fault lies somewhere in ${numbered('layer', layers)}. Record each one's output.`;
    return { reason, patch: probing(['layer_output'], layers, open.token) };
  }
  const isRecorded = (step: string): boolean =>
    stages.some((stage) => stage.step === step && stage.layer === open.layer);
  const finer = observed.steps.flatMap(({ step, layer }) =>
    layer === open.layer && boundaryOf(step) === open.boundary && !isRecorded(step) ? [step] : [],
  );
  const steps = between.length > 0 ? between.map(({ step }) => step) : finer;
  if (steps.length > 0 && !open.step) {
    const reason = `Record ${list(steps)} before ${place(open)}, to see which goes wrong first.`;
    return { reason, patch: probing(steps, layers.length > 0 ? layers : [open.layer ?? 0], open.token) };
  }
  const step = open.step ?? open.boundary;
  const input = observed.recorder.isSampled ? 'the samples of its input are' : 'its input is';
  const reason = `${place({ ...open, boundary: step })} is one operation, and ${input} right. Read its values, and test that kernel alone.`;
  return { reason, patch: probing([step], [open.layer ?? 0], open.token) };
}
