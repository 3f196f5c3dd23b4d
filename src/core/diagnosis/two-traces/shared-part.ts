import { FaultlineError } from '../../errors.ts';
import { chunksOf, indexOfToken, keepTokens, transformRows, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Recording, SampledRecording } from '../../trace/trace.ts';
import { holdsNonFinite, MASKED_LOGIT } from '../judging/non-finite.ts';

/** What two traces both hold of one step. */
export interface SharedPart {
  /** The candidate's. Where it is sampled and any of the tensor is not finite, its sum is NaN. */
  actual: Recording;
  /** The reference's, with zeros for what that does not hold. */
  wanted: DenseRecording;
  /** How far printing may have moved a value. */
  resolution: number;
}

/** Over the first `length` tokens. Null where they have no value in common, and the candidate's are finite. */
export function sharedPart(name: string, own: Recording, other: Recording, length: number): SharedPart | null {
  if (own.width !== other.width && name !== 'logits') {
    const message =
      `${name} is ${own.width} wide in the candidate and ${other.width} in the reference. Check that both are ` +
      `traces of the same model.`;
    throw new FaultlineError('different-model', message, { tensor: name });
  }
  const inRows = keepTokens(own, (token) => token < length && indexOfToken(other.rows, token) >= 0);
  if (!inRows) return null;
  const resolution = [own, other].reduce((sum, one) => sum + (one.kind === 'sampled' ? one.resolution : 0), 0);
  const whole: SharedPart =
    other.kind === 'dense'
      ? { actual: inRows, wanted: other, resolution }
      : { actual: atSamplesOf(other, inRows, resolution), wanted: withZeros(other), resolution };
  const part = name === 'logits' ? withoutMasked(whole) : whole;
  if (part.actual.kind === 'dense') return part;
  if (holdsNonFinite(name, own)) return { ...part, actual: { ...part.actual, summary: { sum: NaN } } };
  return part.actual.samples.length > 0 ? part : null;
}

/** The values of `recording` at the places that `places` has samples of. */
function atSamplesOf(places: SampledRecording, recording: Recording, resolution: number): SampledRecording {
  const samples = places.samples.flatMap(({ token, dim }) => {
    const value =
      recording.kind === 'dense'
        ? rowOfToken(recording, token)?.[dim]
        : recording.samples.find((one) => one.token === token && one.dim === dim)?.value;
    return value === undefined ? [] : [{ token, dim, value }];
  });
  return { kind: 'sampled', width: recording.width, rows: recording.rows, samples, resolution };
}

function withZeros({ width, rows, samples }: SampledRecording): DenseRecording {
  const dense: DenseRecording = { kind: 'dense', width, rows, values: new Float32Array(rows.length * width) };
  for (const { token, dim, value } of samples) (rowOfToken(dense, token) as Float32Array)[dim] = value;
  return dense;
}

/** Zeroes, on both sides, the logits that the reference masks: their size would hide any error in the others. */
function withoutMasked(part: SharedPart): SharedPart {
  const { actual, wanted } = part;
  const isMasked = (logit: number): boolean => logit < MASKED_LOGIT;
  if (!chunksOf(wanted).some((values) => values.some(isMasked))) return part;
  const unmasked = transformRows(wanted, wanted.width, (row, old) =>
    row.set(old.map((logit) => (isMasked(logit) ? 0 : logit))),
  );
  const wantedRow = (token: number): Float32Array => rowOfToken(wanted, token) as Float32Array;
  if (actual.kind === 'sampled') {
    const samples = actual.samples.filter(({ token, dim }) => !isMasked(wantedRow(token)[dim]));
    return { ...part, actual: { ...actual, samples, summary: undefined }, wanted: unmasked };
  }
  const zeroed = transformRows(actual, actual.width, (row, old, token) => {
    const right = wantedRow(token);
    for (let dim = 0; dim < row.length; dim++) row[dim] = isMasked(right[dim]) ? 0 : old[dim];
  });
  return { ...part, actual: zeroed, wanted: unmasked };
}
