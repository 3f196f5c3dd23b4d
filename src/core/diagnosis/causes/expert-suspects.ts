// Reads off a site's errors which experts may be wrong, so that a search need not try them all.
import { dot, integers } from '../../compute/arrays.ts';
import { isOverVocabulary } from '../../model/graph/head.ts';
import { matricesOfExpert, type Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import { rowDistance, sharedRows } from '../judging/distance.ts';
import { outputsOf, usesBy, type ExpertUse, type Mixture } from '../judging/expert-outputs.ts';
import type { Site } from '../search/hypothesis.ts';
import { suspectsOf } from './sites.ts';

export interface SuspectedExpert {
  stage: Stage<'experts'>;
  expert: number;
  /** The experts that may have run in its place. */
  standIns: number[];
}

/** One token's error, and the length of its right values. */
interface RowError {
  token: number;
  error: Float32Array;
  size: number;
  relative: number;
}

const MOST_ROWS = 32;
const MOST_SUSPECTS = 2;
const MOST_STAND_INS = 2;
/** In standard deviations: how much more of its tokens' error lies along a suspect's output than chance puts there. */
const LEAST_SIGNIFICANCE = 2.5;
/** Where another ran in its place, its output is at least this share of their squared error. */
const LEAST_MISSING = 0.1;

const known = new WeakMap<Site, Promise<SuspectedExpert[]>>();

/** The likeliest first. */
export function suspectedExperts(site: Site): Promise<SuspectedExpert[]> {
  const suspects = known.get(site) ?? findSuspects(site);
  known.set(site, suspects);
  return suspects;
}

/** Its matrices and biases, in the same order for every expert. */
export function weightsOfExpert({ weights }: Stage<'experts'>, expert: number): Weight[] {
  return Object.values(matricesOfExpert(weights, expert)).flat();
}

async function findSuspects(site: Site): Promise<SuspectedExpert[]> {
  const [stage] = suspectsOf(site, 'experts');
  const [mixture] = await site.spanValues(
    (values) => values as Mixture,
    ({ name }) => name === stage?.name,
  );
  if (!mixture) return [];
  const rows = sharedRows(site.recording, site.expected).map((row): RowError => {
    const error = row.actual.map((value, dim) => value - row.wanted[dim]);
    return { token: row.token, error, size: Math.sqrt(dot(row.wanted, row.wanted)), relative: rowDistance(row) };
  });
  rows.sort((a, b) => b.relative - a.relative);
  // The residual stream keeps the direction of what an expert adds to it.
  const isInStream = site.recording.kind === 'dense' && site.recording.width === stage.width;
  return isInStream && !isOverVocabulary(site.stage.name)
    ? byDirection(mixture, rows.slice(0, MOST_ROWS))
    : byTokens(mixture, rows);
}

/** A wrong expert spoils every token that chose it. */
function byTokens(mixture: Mixture, rows: RowError[]): SuspectedExpert[] {
  const uses = rows.flatMap(({ token, relative }) =>
    usesBy(mixture, token).map(({ expert }) => ({ expert, relative })),
  );
  const ranked = [...Map.groupBy(uses, ({ expert }) => expert)]
    .map(([expert, own]) => ({ expert, weight: Math.sqrt(own.length) * own[own.length - 1].relative }))
    .sort((a, b) => b.weight - a.weight)
    .map(({ expert }) => expert)
    .slice(0, MOST_STAND_INS + 1);
  return ranked
    .slice(0, MOST_SUSPECTS)
    .map((expert) => ({ stage: mixture.stage, expert, standIns: ranked.filter((other) => other !== expert) }));
}

/** One expert's part in one token's row. */
interface ExpertContribution extends ExpertUse {
  output: Float32Array;
  row: RowError;
}

/** The error of a token lies along what a wrong expert should have added, and along what was added in its place. */
async function byDirection(mixture: Mixture, rows: RowError[]): Promise<SuspectedExpert[]> {
  const uses = rows.flatMap((row) => usesBy(mixture, row.token).map((use) => ({ ...use, row })));
  const outputs = await outputsOf(mixture, uses);
  const contributions = uses.map((use, index): ExpertContribution => ({ ...use, output: outputs[index] }));
  const ranked = [...Map.groupBy(contributions, ({ expert }) => expert).values()]
    .map((own) => {
      const total = (part: (one: ExpertContribution) => number): number =>
        own.reduce((sum, one) => sum + part(one) / one.row.size ** 2, 0);
      const along = total(({ output, row }) => dot(output, row.error));
      const explained = along ** 2 / total(({ output }) => dot(output, output));
      const share = explained / total(({ row }) => dot(row.error, row.error));
      const significance = Math.sqrt(share * own.length * mixture.stage.width);
      return { worst: own[0], explained, significance, isMissing: along < 0 && share >= LEAST_MISSING };
    })
    .filter(({ significance }) => significance >= LEAST_SIGNIFICANCE)
    .sort((a, b) => b.explained - a.explained);
  const suspects: SuspectedExpert[] = [];
  for (const { worst, isMissing } of ranked.slice(0, MOST_SUSPECTS)) {
    const standIns = isMissing ? await standInsFor(mixture, worst) : [];
    suspects.push({ stage: mixture.stage, expert: worst.expert, standIns });
  }
  return suspects;
}

/** Runs every expert on this one token, and ranks them by how much of the rest of its error each one gives. */
async function standInsFor(mixture: Mixture, { token, expert, output, row }: ExpertContribution): Promise<number[]> {
  const across = (values: Float32Array): Float32Array => {
    const along = dot(values, output) / dot(output, output);
    return values.map((value, dim) => value - along * output[dim]);
  };
  const others = integers(0, mixture.stage.settings.count - 1).filter((other) => other !== expert);
  const uses = others.map((other) => ({ token, expert: other, share: 1 }));
  const rest = across(row.error);
  const outputs = (await outputsOf(mixture, uses)).map(across);
  return outputs
    .map((own, index) => ({ other: others[index], explained: dot(own, rest) ** 2 / dot(own, own) || 0 }))
    .sort((a, b) => b.explained - a.explained)
    .slice(0, MOST_STAND_INS)
    .map(({ other }) => other);
}
