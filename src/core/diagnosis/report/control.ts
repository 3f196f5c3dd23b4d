import type { ArtifactFormat } from '../../formats/artifact.ts';
import { FLOAT_TYPES } from '../../formats/dtypes.ts';
import { place } from '../labels.ts';
import { storageNamed } from '../judging/runtime-noise.ts';
import type { Control, DiagnosisResult, Side } from '../result.ts';

/** A run, as far as a control must be like the candidate. */
export interface ControlledRun {
  side: Side;
  /** Of the files that it loaded, where they are known. */
  format: ArtifactFormat | null;
  result: Pick<
    DiagnosisResult,
    'verdict' | 'causes' | 'firstDivergence' | 'classification' | 'stages' | 'tokens' | 'coverage'
  >;
}

const HOW_TO_MAKE: Record<ArtifactFormat, string> = {
  gguf: 'run your own converter again without quantizing (convert_hf_to_gguf.py --outtype f16), or keep the F16 file that you gave llama-quantize',
  rdrr: 'run your own converter again with its weights set to f16',
  safetensors: 'export it again with your own tool, without quantizing',
};

function hasQuantizedWeights({ weights }: Side): boolean {
  return weights !== null && !FLOAT_TYPES.includes(storageNamed(weights) ?? weights);
}

/** Stages that multiply by no matrix, and so are the same in a quantized run. */
const WITHOUT_MATRIX =
  /^(tokens|input_norm|[qk]_post_rope|attention_core|ffn_input|ffn_activation|final_norm|sampling)$/;

/** A control tells only whether the quantized path is to blame, so it has no use once that is known. */
function needsControl({ side, result }: ControlledRun): boolean {
  const { verdict, causes, firstDivergence: first } = result;
  if (verdict !== 'diverged' || result.classification === 'tokenization' || !hasQuantizedWeights(side)) return false;
  const [cause] = causes;
  if (cause?.confirmed && cause.id !== 'weight-corrupt') return false;
  return !first || first.atOrBefore === true || !WITHOUT_MATRIX.test(first.step ?? first.boundary);
}

export function withoutControl(candidate: ControlledRun): Control {
  if (!needsControl(candidate)) return { verdict: null, explanation: null };
  const how = HOW_TO_MAKE[candidate.format ?? 'safetensors'];
  const explanation =
    `Before blaming the quantized path, run an F16 control: ${how}, and pass it as --control. One from another ` +
    `converter or runtime proves nothing.`;
  return { verdict: null, explanation };
}

export function judgeControl(candidate: ControlledRun, control: ControlledRun): Control {
  const objection = objectionTo(candidate, control);
  if (objection) {
    return { verdict: null, explanation: `The control ${control.side.name} proves nothing: ${objection}.` };
  }
  const { firstDivergence: first, verdict } = control.result;
  if (verdict === 'match') {
    return {
      verdict: 'quantized-path',
      explanation: `The control ${control.side.name} matches, so the fault is in the quantized path.`,
    };
  }
  const where = first ? ` at ${place(first)}` : '';
  return {
    verdict: 'shared',
    explanation: `The control ${control.side.name} diverges too${where}, so the fault is in something that they share.`,
  };
}

function objectionTo(candidate: ControlledRun, control: ControlledRun): string | null {
  const runtimeOf = ({ runtime }: Side): string => runtime.split(' ')[0].toLowerCase();
  if (candidate.result.verdict !== 'diverged') return 'the candidate was not seen to diverge';
  if (control.result.verdict === 'inconclusive') return 'its own diagnosis gave no answer';
  if (hasQuantizedWeights(control.side)) return `it is quantized too, to ${control.side.weights}`;
  if (candidate.format && control.format && candidate.format !== control.format) {
    return `it is ${control.format} and the candidate ${candidate.format}, so another converter made it`;
  }
  // A fault that is not in the files is in the runtime, which the control must then share.
  const needsSameRuntime = candidate.result.classification !== 'artifact';
  if (needsSameRuntime && runtimeOf(candidate.side) !== runtimeOf(control.side)) {
    return `it ran on ${control.side.runtime}, and the candidate on ${candidate.side.runtime}`;
  }
  if (control.result.tokens.status === 'diverged' && candidate.result.tokens.status !== 'diverged') {
    return "its tokens are not those of the candidate's prompt";
  }
  return control.result.verdict === 'match' ? whyItMissesTheFault(candidate, control) : null;
}

/** A control that matches clears only what it recorded. */
function whyItMissesTheFault({ result }: ControlledRun, control: ControlledRun): string | null {
  const { firstDivergence: first, tokens } = result;
  const { stages, coverage } = control.result;
  const at = stages.findIndex(({ boundary, layer }) => boundary === first?.boundary && layer === first.layer);
  if (!first || at < 0) return null;
  if (!stages.slice(at).some(({ status }) => status === 'match')) return `it records nothing from ${place(first)} on`;
  const isInDecode = first.token !== null && first.token >= tokens.candidate.length;
  return isInDecode && coverage.decodeRows === 0 ? 'it has no decode steps, and the candidate goes wrong in one' : null;
}
