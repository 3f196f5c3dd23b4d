import type { Finding } from '../formats/finding.ts';
import type { ModelSpec } from '../model/spec.ts';
import type { Gap, Recording, Trace } from '../trace/trace.ts';
import type { CauseId } from './cause-ids.ts';
import type { JudgedStage } from './judging/walk.ts';
import type { Blindness } from './report/gaps.ts';
import type { CaptureTool } from './report/recorder.ts';
import type { Cause, DiagnosisResult, StageResult } from './result.ts';
import type { SamplingVerdict } from './sampling/judge-sampling.ts';
import type { TokenVerdict } from './tokens/judge-tokens.ts';

export interface RecordableStep extends Required<Pick<StageResult, 'name' | 'step' | 'layer' | 'width' | 'headDim'>> {
  /** The nearest recordable steps that it is computed from. Empty where no model says. */
  inputs: string[];
}

export function recordableSteps({ stages }: ModelSpec): RecordableStep[] {
  const sources = new Map<string, string[]>();
  return stages.flatMap(({ name, step, layer, width, headDim, ...stage }) => {
    const inputs = [...new Set(stage.inputs.flatMap((input) => sources.get(input) ?? []))];
    sources.set(name, step ? [name] : inputs);
    return step ? [{ name, step, layer, width, headDim, inputs }] : [];
  });
}

/** All that was measured, before any conclusion is drawn from it. */
export interface Observations extends Pick<DiagnosisResult, 'tokens' | 'quality' | 'headroom' | 'shape' | 'warnings'> {
  tokenVerdict: TokenVerdict | null;
  /** Every step that could have been recorded, in execution order. */
  steps: RecordableStep[];
  recordings: ReadonlyMap<string, Recording>;
  judgedStages: JudgedStage[];
  /** By name: the distance from the reference's own run. */
  totalErrors: ReadonlyMap<string, number>;
  /** That of the first token, where it is not 0. */
  firstPosition?: number;
  sampling: SamplingVerdict;
  causes: Cause[];
  findings: Finding[];
  /** Whether the errors among the findings still hold for the run: no runtime patch has worked around them. */
  findingsApply: boolean;
  /** Whether the candidate's own files, run correctly, give its first divergence. Null where they are not at hand. */
  filesExplainIt: boolean | null;
  /** The rounding of the candidate's own weights in words, where stages were replayed with them and they are a rounded copy. */
  roundedWeights: string | null;
  /** Evidence that was given and not used. */
  setAside: Gap[];
  /** What was assumed to silence an alarm. */
  assumed: Gap[];
  /** What widens every tolerance, where one thing does. */
  blindness: Blindness | null;
  /** Where tokenization was not judged: a sentence that says so. */
  uncheckedTokens: string | null;
  recorder: CaptureTool;
  skipped: string[];
  untestedCauses: CauseId[];
}

/** A diagnosis before the sides and the control are known. */
export type Conclusion = Omit<DiagnosisResult, 'candidate' | 'reference' | 'control'>;

/** The same, with the tensors behind it. */
export interface Examination {
  result: Conclusion;
  candidate: Trace;
  expected: Trace;
  reference: Trace;
}
