// On a long sequence a search tries its hundreds of patches on a few rows, and proves the best of them on all.
import type { Operation } from '../../model/graph/settings.ts';
import type { ModelPatch } from '../../model/patch/schema.ts';
import type { RowRange } from '../../reference/row-pass.ts';
import { mergeModelPatches, patchOf } from './scope.ts';
import type { Proven, SearchResult } from './search.ts';
import type { Trial } from './trial.ts';

export const FOCUS = {
  /** Fewer rows, or a replay of fewer multiply-adds, are searched whole. */
  leastRows: 192,
  leastCost: 3e7,
  /** Around the first wrong token: the right rows before it tell where the fault begins. */
  before: 8,
  after: 40,
  /** Late positions tell most about RoPE, and decode steps are among them. */
  last: 16,
};

export const TOKEN_MIXERS: Operation[] = ['attention', 'convolution', 'delta_rule', 'module'];

/** Some mistakes are read off all the rows. A search there gets this share of the work that is left, if it pays for some trials. */
const AFTERWARDS = { share: 0.25, leastTrials: 4 };

const focused = new WeakMap<Trial, Promise<Trial | null>>();

/** What `search` finds, as proved on all the rows. */
export async function searchFirstInFocus(
  trial: Trial,
  workLimit: number,
  search: (trial: Trial, workLimit: number) => Promise<SearchResult>,
): Promise<SearchResult> {
  const narrowed = await inFocus(trial);
  if (!narrowed) return search(trial, workLimit);
  const found = await search(narrowed, workLimit);
  const proved = await provedOnAllRows(trial, found);
  if (proved.proven.length > 0) return { ...proved, nearMiss: null, cutShort: false };

  const { replay } = trial.bench;
  const budget = AFTERWARDS.share * (workLimit - replay.work);
  const isWorthIt = budget > AFTERWARDS.leastTrials * replay.costOf(replay.span(trial.model, trial.name));
  const again = isWorthIt ? await search(trial, replay.work + budget) : null;
  if (again && (again.proven.length > 0 || !again.cutShort)) return again;
  const nearest = found.nearMiss ?? found.proven.at(0);
  const verdict = nearest && (await trial.judge(patchOfAll(trial, [nearest])));
  return { ...proved, nearMiss: verdict ? { ...nearest, verdict } : null, cutShort: found.cutShort };
}

function patchOfAll({ model }: Trial, mistakes: Proven[]): ModelPatch {
  return mergeModelPatches(mistakes.map((one) => patchOf(one, model.layerCount)));
}

/** Of rivals that a few rows could not tell apart, only those stay that all the rows cannot either. */
async function provedOnAllRows(
  trial: Trial,
  { proven, rivals }: SearchResult,
): Promise<Pick<SearchResult, 'proven' | 'rivals'>> {
  const stories: Proven[][] = [];
  for (const story of proven.length > 0 ? [proven, ...rivals.map((rival) => [rival])] : []) {
    const patch = patchOfAll(trial, story);
    const loss = await trial.loss(patch);
    const verdict = trial.explainsMost(loss) && (await trial.prove(patch));
    if (verdict) stories.push(story.map((one) => ({ ...one, loss, verdict })));
  }
  const least = Math.min(...stories.map(([{ loss }]) => loss));
  const [best = [], ...others] = stories.filter(([{ loss }]) => trial.isAsGood(loss, least));
  return { proven: best, rivals: others.flat() };
}

/** The same trial on a few of its rows. Null where those would be no faster, or do not show the error. */
function inFocus(trial: Trial): Promise<Trial | null> {
  const known = focused.get(trial) ?? focus(trial);
  focused.set(trial, known);
  return known;
}

async function focus(trial: Trial): Promise<Trial | null> {
  const { bench, model, name, recording, verdict } = trial;
  const span = bench.replay.span(model, name);
  const mixers = span.filter(({ operation }) => TOKEN_MIXERS.includes(operation));
  const isLong = recording.rows.length >= FOCUS.leastRows && bench.replay.costOf(span) >= FOCUS.leastCost;
  if (recording.kind !== 'dense' || !isLong || mixers.some(({ operation }) => operation === 'module')) return null;

  const wrong = verdict.token ?? recording.rows[0];
  const end = recording.rows[recording.rows.length - 1] + 1;
  const early: RowRange = { first: Math.max(0, wrong - FOCUS.before), end: Math.min(wrong + FOCUS.after, end) };
  const late: RowRange = { first: Math.max(early.end, end - FOCUS.last), end };
  // Behind two mixings of tokens, the last rows take as long as all.
  const narrowed = await trial.narrowedTo(mixers.length > 1 || late.first === end ? [early] : [early, late]);
  return narrowed.verdict.passes ? null : narrowed;
}
