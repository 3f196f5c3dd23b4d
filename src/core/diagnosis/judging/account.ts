// Some wrong values can be described exactly, and still not be put down to one cause.
import { sameJson } from '../../formats/json.ts';
import type { ModelPatch } from '../../model/patch/schema.ts';
import type { Stage } from '../../reference/stages.ts';
import { formatSetting, list, numbered } from '../../wording.ts';
import { transforming } from '../causes/sites.ts';
import { isHeldByFiles } from '../search/held-by-files.ts';
import { confine, mergeModelPatches, patchOf, type Scope } from '../search/scope.ts';
import type { Proven } from '../search/search.ts';
import type { Trial } from '../search/trial.ts';
import { sharedRows } from './distance.ts';
import { judgeStage } from './judge.ts';

const BRANCHES = [
  { subject: 'The FFN of', projections: /\.down_proj\./ },
  { subject: 'The attention of', projections: /\.(o|out|conv_out)_proj\./ },
  { subject: 'The whole of', projections: /\.(o|out|conv_out|down)_proj\./ },
];
/** BF16 rounds a log-probability by less than this. */
const LOG_TOTAL_SLACK = 0.02;
/** What is left of the error, at most, once the logits are scaled back. */
const LEFT_AFTER_SCALE = 0.25;

/** One sentence on what the recording is. Null where there is none, or `proven` says it better. */
export async function accountFor(trial: Trial, suspects: Stage[], proven: Proven[]): Promise<string | null> {
  const ofLogits = proven.length === 0 ? await describeScaledLogits(trial) : null;
  return ofLogits ?? (await describeSilentBranch(trial, suspects, proven)) ?? describeUnshown(trial, proven);
}

/** Whether the recording shows the mistake itself, and not only that something is silenced or saturated. */
export async function isShown(trial: Trial, fault: Proven, beside: Proven[] = []): Promise<boolean> {
  const decoy = fault.hypothesis.decoy?.(fault.value);
  if (!decoy) return true;
  const { layerCount } = trial.model;
  const [own, ...others] = [fault, ...beside].map((one) => patchOf(one, layerCount));
  const withDecoy = mergeModelPatches([...others, confine(decoy, fault, layerCount)]);
  const loss = await trial.loss(mergeModelPatches([...others, own]));
  return !trial.isAsGood(await trial.loss(withDecoy), loss) || !(await trial.prove(withDecoy));
}

async function describeUnshown(trial: Trial, proven: Proven[]): Promise<string | null> {
  for (const [index, fault] of proven.entries()) {
    if (await isShown(trial, fault, proven.toSpliced(index, 1))) continue;
    const where = fault.layers.length > 0 ? ` in ${numbered('layer', fault.layers)}` : '';
    const what = `Silencing or saturating ${list(fault.hypothesis.subjects ?? [])}${where} gives these values`;
    return `${what}. Many mistakes do that, and only the candidate's files can tell which.`;
  }
  return null;
}

/** Any patch that silences a branch fits a run that leaves it out, and so proves nothing, unless the files hold it. */
async function describeSilentBranch(trial: Trial, suspects: Stage[], proven: Proven[]): Promise<string | null> {
  const layerCount = trial.model.layerCount;
  const patches = proven.map((fault) => patchOf(fault, layerCount));
  const provenLoss = proven.length > 0 ? await trial.loss(mergeModelPatches(patches)) : Infinity;
  const everyLayer: Scope = { layers: [...new Set(suspects.flatMap(({ layer }) => layer ?? []))], phase: 'both' };
  for (const [index, scope] of (proven.length > 0 ? proven : [everyLayer]).entries()) {
    const weights = suspects.filter(({ layer }) => scope.layers.includes(layer ?? -1)).flatMap((one) => one.weights);
    if (await isHeldByFiles(await trial.apply(mergeModelPatches(patches)), trial.bench.files, weights)) continue;
    for (const { subject, projections } of BRANCHES) {
      const last = weights.filter(({ name }) => projections.test(name));
      if (last.length === 0) continue;
      const silenced = confine(transforming(last, { scale: 0 }), scope, layerCount);
      // A cause that says no more than this claims nothing that is not shown.
      if (sameJson(silenced, patches[index])) break;
      const patch: ModelPatch = mergeModelPatches(patches.toSpliced(index, 1, silenced));
      const loss = await trial.loss(patch);
      if (!trial.explainsMost(loss) || !trial.isAsGood(loss, provenLoss) || !(await trial.prove(patch))) continue;
      const when = scope.phase === 'both' ? '' : ` in ${scope.phase}`;
      return `${subject} ${numbered('layer', scope.layers)} adds nothing${when}: it is skipped, or its weights are zero or misread.`;
    }
  }
  return null;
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
  let products = 0;
  let squares = 0;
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
