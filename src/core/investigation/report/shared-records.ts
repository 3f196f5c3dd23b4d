// What may leave the machine. Every format is made from this, and the report shows all the source that is in it.
import { isRecord, valueAt } from '../../formats/json.ts';
import type { Run } from '../../history/run.ts';
import { withAllowedVariables } from '../../history/variables.ts';
import { excerpt } from '../../plain-text.ts';
import type { Entry } from '../entries.ts';
import { isPrivateFile, withoutPrivateFiles } from '../file-kinds.ts';
import type { Insight } from '../insight.ts';
import { greenFix, replay, standingBisects, type Investigation } from '../investigation.ts';
import type { Loop } from '../loops/loop.ts';
import { REDACTED } from '../redaction/redactor.ts';
import { openingSource, readsSource } from '../source.ts';

export interface Records {
  investigation: Investigation;
  /** Those that the investigation names, oldest first. */
  runs: Run[];
  insight: Insight | null;
}

/** Of any source but the working fix's diff. */
const MOST_LINES = 80;

/** Wherever a record holds a loop's cut-down input, or what minimising left of it. */
function withoutPrivateInputs<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutPrivateInputs) as T;
  if (!isRecord(value)) return value;
  const copy = Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withoutPrivateInputs(item)]));
  const { name, text, loop } = value;
  if (typeof name === 'string' && typeof text === 'string' && isPrivateFile(name)) copy.text = REDACTED;
  const cut = valueAt(loop, ['input', 'name']);
  if ('kept' in value && Array.isArray(value.kept) && typeof cut === 'string' && isPrivateFile(cut)) {
    Object.assign(copy, { text: REDACTED, kept: value.kept.map(() => REDACTED) });
  }
  return copy as T;
}

function cutDiff(diff: string): string {
  return excerpt(withoutPrivateFiles(diff), MOST_LINES);
}

function sharedEntries(investigation: Investigation): Entry[] {
  const source = openingSource(investigation);
  const git = source && { ...source, status: excerpt(source.status, MOST_LINES), diff: cutDiff(source.diff) };
  const working = greenFix(investigation);
  let loop: Loop | null = null;
  return investigation.entries.map((entry) => {
    if (entry.type === 'loop') loop = entry.loop;
    if (entry.type === 'opened') return { ...entry, git };
    if (entry.type !== 'fix') return entry;
    if (!readsSource(loop)) return { ...entry, files: [], diff: '' };
    return { ...entry, diff: entry === working ? withoutPrivateFiles(entry.diff) : cutDiff(entry.diff) };
  });
}

/** The diff of the commit that a bisect blames. */
export function blamedDiff(run: Run | undefined): string {
  const commit = run?.kind === 'bisect' && isRecord(run.result) ? run.result.commit : null;
  return isRecord(commit) && typeof commit.diff === 'string' ? commit.diff : '';
}

function sharedRun(run: Run, investigation: Investigation): Run {
  if (!blamedDiff(run)) return withAllowedVariables(run);
  const stands = standingBisects(investigation).some(({ runId }) => runId === run.id);
  const result = run.result as { commit: object };
  const commit = { ...result.commit, diff: stands ? cutDiff(blamedDiff(run)) : '' };
  return withAllowedVariables({ ...run, result: { ...result, commit } });
}

export function sharedRecords({ investigation, runs, insight }: Records): Records {
  return {
    investigation: replay(investigation.id, withoutPrivateInputs(sharedEntries(investigation))),
    runs: runs.map((run) => withoutPrivateInputs(sharedRun(run, investigation))),
    insight,
  };
}
