// What keeps a run without an alarm from being a match, each with the one thing to give next.
import type { Gap } from '../../trace/trace.ts';
import { count } from '../../wording.ts';
import { widthOfNoise } from '../against-model/weights-label.ts';
import { placeOfStage, relativeError } from '../labels.ts';
import { VERIFIED_FAULT } from '../judging/fault-bound.ts';
import type { Observations } from '../observations.ts';
import type { StageResult } from '../result.ts';

/** The first is the one to close first. */
export function gapsOf(observations: Observations, stages: StageResult[]): Gap[] {
  const { setAside, assumed } = observations;
  if (!stages.some(({ status }) => status === 'match' || status === 'unverified')) {
    const next = "Record the logits or each layer's output, and diagnose again.";
    return [...setAside, { what: 'The trace holds no tensor that could be compared.', next }];
  }
  const unverified = unverifiedGap(observations, stages, stages);
  if (unverified.length === 0 || assumed.length === 0) return [...setAside, ...assumed, ...unverified];
  // Saying how the runtime rounds would leave these stages as they are, so it is not the thing to give.
  const [{ what, next }] = unverified;
  return [...setAside, { what: `${assumed[0].what} ${what}`, next }];
}

/** At most one, for all of `some` that are unverified. */
export function unverifiedGap({ blindness }: Observations, some: StageResult[], stages: StageResult[]): Gap[] {
  const unverified = some.filter(({ status }) => status === 'unverified');
  if (unverified.length === 0) return [];
  const [first] = unverified;
  const more = unverified.length > 1 ? ` and ${count(unverified.length - 1, 'later stage')}` : '';
  const what = `The noise could hide a fault of ${relativeError(VERIFIED_FAULT)} at ${placeOfStage(first)}${more}.`;
  return [{ what, next: REMEDIES[blindness ?? blindnessOf(first, stages)] }];
}

/** Why a stage's noise is so large. */
export type Blindness = keyof typeof REMEDIES;

const REMEDIES = {
  cache: 'Run it again with a KV cache that is not quantized: in llama.cpp, without -ctk and -ctv.',
  weights:
    "Give the weights that the runtime loaded with --model: its GGUF or RDRR, or for plain rounding such as MLX's, a dequantized copy.",
  export: 'Diagnose the ONNX file that it was quantized from, where a fault of the export shows plainly.',
  reference: 'Give the source model as --reference.',
  samples:
    'Record whole tensors rather than printed samples, by diagnosing the GGUF using --with llama.cpp, or run it again from an F16 conversion.',
  boundaries: "Record more boundaries: each layer's attention_output, ffn_input, ffn_output and layer_output.",
  precision: 'Run it again in F32, with activations that are not quantized.',
};

function blindnessOf(stage: StageResult, stages: StageResult[]): Blindness {
  if (stage.sampled) return 'samples';
  return followsUnrecorded(stage, stages) ? 'boundaries' : 'precision';
}

/** Whether a stage's input was computed by the reference, through boundaries that the trace lacks. */
export function followsUnrecorded(stage: StageResult, stages: StageResult[]): boolean {
  const before = stages.slice(0, stages.indexOf(stage));
  // These three read the norm, not each other.
  const inputs = /^([qk]_pre_rope|[qk]_proj|v)$/.test(stage.step)
    ? before.filter(({ step }) => step === 'input_norm')
    : before;
  return inputs.at(-1)?.status === 'not-recorded';
}

export function unstatedPrecisionGap(): Gap {
  return {
    what: 'The errors are of the size that F16 or BF16 arithmetic gives.',
    next: 'Say what the runtime computes in with --precision.',
  };
}

/** `unstated` says how to state a quantization, where none was. */
export function tooFewValuesGap(unstated: Gap | null): Gap {
  return {
    what: 'The error is of a size that quantized weights could give, and too little was recorded to tell that from a fault.',
    next: `Record each layer's output for every token.${unstated ? ` ${unstated.next}` : ''}`,
  };
}

interface SeenQuantization {
  /** The relative error of a typical matrix. */
  typical: number;
  knowsWeights: boolean;
  roundsActivations: boolean;
  /** Whether the runtime is one whose files we can read. */
  loadsFile: boolean;
}

export function unstatedQuantizationGap({
  typical,
  knowsWeights,
  roundsActivations,
  loadsFile,
}: SeenQuantization): Gap {
  const width = widthOfNoise(typical);
  const isFloat = !width.startsWith('int');
  const rounded = knowsWeights && !loadsFile ? 'activations' : 'weights';
  const what = `Every matrix product is off as if its ${rounded} were rounded by ${relativeError(typical)}.`;
  const doubt = knowsWeights ? ' The run seems to have loaded another quantization than this file.' : '';
  if (loadsFile) return { what: what + doubt, next: 'Give the file that the runtime loaded with --model.' };
  const otherwise = 'if it does not, that is the fault.';
  if (isFloat) {
    return {
      what,
      next: `If the runtime multiplies in ${width} or TF32, say so with --precision ${width}; ${otherwise}`,
    };
  }
  const flag = knowsWeights
    ? '--activations int8'
    : `--weights ${roundsActivations && typical < 0.04 ? 'int8' : width}`;
  return { what, next: `If the runtime quantizes, say so with ${flag}; ${otherwise}` };
}
