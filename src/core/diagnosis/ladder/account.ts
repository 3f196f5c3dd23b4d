// Some wrong values can be described exactly, and still not be put down to one cause.
import type { ModelPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import { formatSetting, numbered } from '../../wording.ts';
import { transforming } from '../causes/sites.ts';
import { confine, mergeModelPatches, type Scope } from '../search/scope.ts';
import { patchOf, type Proven } from '../search/search.ts';
import type { Trial } from '../search/trial.ts';
import { rowDistance, sharedRows } from './distance.ts';
import { judgeStage } from './judge.ts';

const BRANCHES = [
  { subject: 'The FFN of', projections: /\.down_proj\./ },
  { subject: 'The attention of', projections: /\.(o|out|conv_out)_proj\./ },
  { subject: 'The whole of', projections: /\.(o|out|conv_out|down)_proj\./ },
];
/** Two copies of a weight are nearer than this, however they are quantized. */
const SAME_WEIGHT = 0.5;
/** BF16 rounds a log-probability by less than this. */
const LOG_TOTAL_SLACK = 0.02;
/** What is left of the error, at most, once the logits are scaled back. */
const LEFT_AFTER_SCALE = 0.25;

/** One sentence on what the recording is. Null where there is none, or `proven` says it better. */
export async function accountFor(trial: Trial, suspects: Stage[], proven: Proven[]): Promise<string | null> {
  const ofLogits = proven.length === 0 ? await describeScaledLogits(trial) : null;
  return ofLogits ?? describeSilentBranch(trial, suspects, proven);
}

/** Any patch that silences a branch fits a run that leaves it out, and so proves nothing, unless the files hold it. */
async function describeSilentBranch(trial: Trial, suspects: Stage[], proven: Proven[]): Promise<string | null> {
  const layerCount = trial.model.layerCount;
  const patches = proven.map((fault) => patchOf(fault, layerCount));
  const provenLoss = proven.length > 0 ? await trial.loss(mergeModelPatches(patches)) : Infinity;
  const everyLayer: Scope = { layers: [...new Set(suspects.flatMap(({ layer }) => layer ?? []))], phase: 'both' };
  for (const [index, scope] of (proven.length > 0 ? proven : [everyLayer]).entries()) {
    const weights = suspects.filter(({ layer }) => scope.layers.includes(layer ?? -1)).flatMap((one) => one.weights);
    if (await isInFiles(trial, mergeModelPatches(patches), weights)) continue;
    for (const { subject, projections } of BRANCHES) {
      const last = weights.filter(({ name }) => projections.test(name));
      if (last.length === 0) continue;
      const silenced = confine(transforming(last, { scale: 0 }), scope, layerCount);
      const patch: ModelPatch = mergeModelPatches(patches.toSpliced(index, 1, silenced));
      const loss = await trial.loss(patch);
      if (!trial.explainsMost(loss) || !trial.isAsGood(loss, provenLoss) || !(await trial.prove(patch))) continue;
      const when = scope.phase === 'both' ? '' : ` in ${scope.phase}`;
      return `${subject} ${numbered('layer', scope.layers)} adds nothing${when}: it is skipped, or its weights are zero or misread.`;
    }
  }
  return null;
}

/** Whether the patch turns one of these weights into the wrong one that the candidate's files hold. */
async function isInFiles(trial: Trial, patch: ModelPatch, weights: Weight[]): Promise<boolean> {
  const { files } = trial.bench;
  const patched = await trial.apply(patch);
  for (const { name } of weights.filter((weight) => files?.mismatched.has(weight.name))) {
    const [actual, wanted] = await Promise.all(
      [patched, files?.model].map(async (one) => one?.weights.get(name)?.readRows(0, 1)),
    );
    if (actual && wanted && rowDistance({ token: 0, actual, wanted }) < SAME_WEIGHT) return true;
  }
  return false;
}

export const LOG_PROBABILITIES =
  'These are log-probabilities, as each row sums to 1 once exponentiated: record the logits before the softmax.';

export function holdsLogProbabilities({ name, recording, verdict }: Trial): boolean {
  if (name !== 'logits' || recording.kind !== 'dense') return false;
  const logTotal = (row: Float32Array): number => Math.log(row.reduce((sum, value) => sum + Math.exp(value), 0));
  return sharedRows(recording, verdict.expected).every(({ actual }) => Math.abs(logTotal(actual)) < LOG_TOTAL_SLACK);
}

/** Logits are often recorded after the sampler has begun its work on them. */
async function describeScaledLogits({ name, recording, verdict, model, bench }: Trial): Promise<string | null> {
  if (name !== 'logits' || recording.kind !== 'dense') return null;
  const rows = sharedRows(recording, verdict.expected);
  let [products, squares] = [0, 0];
  for (const { actual, wanted } of rows) {
    products += wanted.reduce((sum, value, dim) => sum + value * actual[dim], 0);
    squares += wanted.reduce((sum, value) => sum + value * value, 0);
  }
  const divisor = squares / products;
  if (!(divisor > 0 && divisor < Infinity)) return null;
  const scaledBack = { ...recording, values: recording.values.map((value) => value * divisor) };
  const { passes, error } = await judgeStage(bench.replay, model, name, scaledBack, 'trial');
  if (!passes || error > LEFT_AFTER_SCALE * verdict.error) return null;
  const rounded = formatSetting(Number(divisor.toPrecision(3)));
  return `These are the right logits divided by ${rounded}: a temperature was applied before recording, or the output is scaled wrongly.`;
}
