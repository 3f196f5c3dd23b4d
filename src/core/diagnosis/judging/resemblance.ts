// Which other tensor has leaked into a wrong one.
import { dot, joinRows } from '../../compute/arrays.ts';
import type { Stage } from '../../reference/stages.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { formatNumber } from '../../wording.ts';
import type { Trial } from '../search/trial.ts';
import { sharedRows } from './distance.ts';

/** Below this cosine, or on fewer values, a likeness may be chance. */
const LEAST = { cosine: 0.5, values: 64 };
/** A tensor with less than this share of its squares apart from the right values is a multiple of them. */
const OWN_SHARE = 1e-4;

/** A sentence, where the error lies along another value of this layer or the one before. */
export async function describeResemblance(trial: Trial): Promise<string[]> {
  const { recording, verdict } = trial;
  const wrongTokens = new Set(verdict.wrongTokens);
  const isWrong = (token: number): boolean => wrongTokens.size === 0 || wrongTokens.has(token);
  const rows = sharedRows(recording, verdict.expected).filter(({ token }) => isWrong(token));
  const wanted = joinRows(rows.map((row) => row.wanted));
  if (wanted.length < LEAST.values || verdict.drift) return [];
  // Whatever lies along the right values would make every tensor of the residual stream resemble every other.
  const error = apartFrom(wanted, joinRows(rows.map((row) => row.actual)));

  let best = { name: '', cosine: LEAST.cosine, multiple: 0 };
  for await (const [name, sibling] of siblingsOf(trial)) {
    const whole = joinRows(sharedRows(recording, sibling).flatMap((row) => (isWrong(row.token) ? [row.wanted] : [])));
    if (whole.length !== wanted.length) continue;
    const own = apartFrom(wanted, whole);
    const [along, squares] = [dot(error, own), dot(own, own)];
    const cosine = Math.abs(along) / Math.sqrt(squares * dot(error, error));
    if (cosine > best.cosine && squares > OWN_SHARE * dot(whole, whole)) {
      best = { name, cosine, multiple: along / squares };
    }
  }
  if (!best.name) return [];
  const [multiple, cosine] = [best.multiple, best.cosine].map((value) => formatNumber(value, 2));
  return [`The error resembles ${best.name}: about ${multiple} times that tensor, with a cosine of ${cosine}.`];
}

function apartFrom(direction: Float32Array, values: Float32Array): Float32Array {
  const multiple = dot(values, direction) / dot(direction, direction);
  return values.map((value, index) => value - multiple * direction[index]);
}

/** The values of the same width that were computed before it: recorded, or else replayed on the way to it. */
async function* siblingsOf({ bench, model, name, recording }: Trial): AsyncGenerator<[string, DenseRecording]> {
  const { width } = recording;
  const stages = bench.reference.stages();
  const position = stages.findIndex((stage) => stage.name === name);
  const layer = parseStepName(name)?.layer ?? model.layerCount;
  const near = stages.slice(0, position).filter((stage) => (stage.layer ?? -1) >= layer - 1 && stage.width === width);
  const rows = bench.replay.sequence.tokens.map((_, token) => token);
  for (const stage of near.toReversed()) {
    const recorded = bench.recordings.get(stage.name);
    if (recorded?.kind === 'dense') {
      yield [stage.name, recorded];
      continue;
    }
    const isIt = (other: Stage): boolean => other.name === stage.name;
    const [values] = await bench.replay.spanValues({ model, name }, ({ output }) => output, isIt);
    if (values?.length === rows.length * width) yield [stage.name, { kind: 'dense', width, rows, values }];
  }
}
