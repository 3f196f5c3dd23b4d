import { FaultlineError } from '../errors.ts';
import { fromLeaves, toLeaves, withoutUndefined } from '../formats/json-leaves.ts';
import { logTagOf, type Ledger } from '../ledger/ledger.ts';
import type { CauseRecord, Entry, EntryOf, RunEvidence, Fact, HypothesisDraft, Triage } from './entries.ts';
import type { Loop } from './loops/loop.ts';

export interface RankedHypothesis extends HypothesisDraft {
  number: number;
  /** `replaced`: a bisect confirmed it, and a later one did not. */
  status: 'open' | 'confirmed' | 'refuted' | 'replaced';
  /** The runs that tested it, oldest first. */
  runIds: string[];
}

/** One bug, from symptom to lesson: what its entries add up to. */
export interface Investigation extends Triage {
  id: string;
  entries: Entry[];
  /** For temporary log lines. */
  logTag: string;
  originalLoop: Loop | null;
  /** The minimised loop, once there is one. */
  loop: Loop | null;
  /** Since the loop was last set, whether it has failed on the stated symptom. */
  seenRed: boolean;
  /** The last run of the loop, unchanged, that showed the bug. */
  baseline: RunEvidence | null;
  lastRun: RunEvidence | null;
  /** Best first. */
  hypotheses: RankedHypothesis[];
  cause: CauseRecord;
  ledgers: Ledger[];
}

export function entriesOf<Type extends Entry['type']>({ entries }: Investigation, type: Type): EntryOf<Type>[] {
  return entries.filter((entry): entry is EntryOf<Type> => entry.type === type);
}

export function latest<Type extends Entry['type']>(
  investigation: Investigation,
  type: Type,
): EntryOf<Type> | undefined {
  return entriesOf(investigation, type).at(-1);
}

/** The latest entry of a type, unless one of the `resetBy` types has made it stale. */
export function current<Type extends Entry['type']>(
  investigation: Investigation,
  type: Type,
  ...resetBy: Entry['type'][]
): EntryOf<Type> | undefined {
  const last = investigation.entries.findLast((entry) => entry.type === type || resetBy.includes(entry.type));
  return last?.type === type ? (last as EntryOf<Type>) : undefined;
}

export function evidenceIn(fact: Fact): RunEvidence[] {
  switch (fact.type) {
    case 'flake':
      return fact.inSuite ? [fact.alone, fact.inSuite] : [fact.alone];
    case 'guard':
      return [fact.withoutFix, fact.withFix];
    case 'closing':
      return [fact.original ?? [], fact.suite?.evidence ?? []].flat();
    default:
      return 'evidence' in fact ? [fact.evidence] : [];
  }
}

export function runIdsIn(fact: Fact): string[] {
  if (fact.type === 'hypothesis') return fact.confirmedBy ? [fact.confirmedBy] : [];
  const ofEvidence = evidenceIn(fact).flatMap(({ runId, modelRunId }) => [runId, modelRunId ?? runId]);
  return [...new Set('runId' in fact ? [fact.runId] : ofEvidence)];
}

export function replay(id: string, entries: Entry[]): Investigation {
  const [first] = entries;
  if (first?.type !== 'opened') {
    throw new FaultlineError('bad-investigation', `Investigation ${id} has no opening entry.`);
  }
  const investigation: Investigation = {
    ...first.triage,
    id,
    entries,
    logTag: logTagOf(id),
    originalLoop: null,
    loop: null,
    seenRed: false,
    baseline: null,
    lastRun: null,
    hypotheses: [],
    cause: {},
    ledgers: [],
  };
  for (const entry of entries) apply(investigation, entry);
  const isReplaced = ({ status }: RankedHypothesis): number => Number(status === 'replaced');
  investigation.hypotheses.sort((a, b) => isReplaced(a) - isReplaced(b));
  withdrawReplacedCause(investigation);
  if (investigation.irreversible) investigation.severity = 'critical';
  return investigation;
}

function apply(state: Investigation, entry: Entry): void {
  const hypothesis =
    'hypothesis' in entry ? state.hypotheses.find(({ number }) => number === entry.hypothesis) : undefined;
  switch (entry.type) {
    case 'triaged': {
      // The loops move with the investigation, as when it was imported from another machine.
      const { folder = state.folder } = entry.triage;
      changeLoops(state, (loop) => (loop.folder === state.folder ? { ...loop, folder } : loop));
      Object.assign(state, entry.triage);
      break;
    }
    case 'loop':
      Object.assign(state, {
        originalLoop: entry.loop,
        loop: entry.loop,
        seenRed: false,
        baseline: null,
        lastRun: null,
      });
      break;
    case 'accepted': {
      const { pattern: symptom, failingTest } = entry;
      if (symptom) changeLoops(state, (loop) => ({ ...loop, symptom, failingTest, symptomNeedsFailure: true }));
      if (state.lastRun) noteRun(state, { ...state.lastRun, onSymptom: true });
      break;
    }
    case 'ran':
      noteRun(state, entry.evidence);
      hypothesis?.runIds.push(entry.evidence.runId);
      break;
    case 'flake':
      noteRun(state, entry.alone);
      break;
    case 'minimised':
      state.loop = entry.loop;
      noteRun(state, entry.evidence);
      break;
    case 'fix':
      state.lastRun = entry.evidence;
      break;
    case 'bisected':
      replaceEarlierBisects(state, entry);
      break;
    case 'hypothesis':
      addHypothesis(state, entry);
      break;
    case 'ranked':
      if (!hypothesis) break;
      state.hypotheses = state.hypotheses
        .filter((other) => other !== hypothesis)
        .toSpliced(entry.rank - 1, 0, hypothesis);
      break;
    case 'judged':
      if (!hypothesis) break;
      hypothesis.status = entry.status;
      if (!hypothesis.runIds.includes(entry.runId)) hypothesis.runIds.push(entry.runId);
      break;
    case 'cause': {
      const { file, line, whyFails, whyExists, whyUntested, workaround } = entry;
      Object.assign(state.cause, withoutUndefined({ file, line, whyFails, whyExists, whyUntested, workaround }));
      break;
    }
    case 'ledger': {
      const ledger = state.ledgers.find(({ name }) => name === entry.ledger);
      if (ledger) ledger.rows.push(entry.row);
      else state.ledgers.push({ name: entry.ledger, rows: [entry.row] });
      break;
    }
  }
}

function changeLoops(state: Investigation, change: (loop: Loop) => Loop): void {
  state.loop &&= change(state.loop);
  state.originalLoop &&= change(state.originalLoop);
}

function addHypothesis({ hypotheses }: Investigation, entry: EntryOf<'hypothesis'>): void {
  const { statement, prediction, probe, fix, confirmedBy } = entry;
  const draft = { statement, prediction, probe, fix, number: hypotheses.length + 1 };
  if (!confirmedBy) {
    hypotheses.push({ ...draft, status: 'open', runIds: [] });
    return;
  }
  const place = hypotheses.findLastIndex(({ status }) => status === 'confirmed') + 1;
  hypotheses.splice(place, 0, { ...draft, status: 'confirmed', runIds: [confirmedBy] });
}

/** An entry that does not say is known by its summary: "Of 13 differing keys…". */
function searchedOver({ over, summary }: EntryOf<'bisected'>): 'commits' | 'keys' {
  return over ?? (summary.startsWith('Of ') ? 'keys' : 'commits');
}

function replaceEarlierBisects(state: Investigation, later: EntryOf<'bisected'>): void {
  const alike = entriesOf(state, 'bisected').filter((entry) => searchedOver(entry) === searchedOver(later));
  for (const hypothesis of state.hypotheses) {
    if (hypothesis.status === 'refuted' || !alike.some(({ runId }) => runId === hypothesis.runIds[0])) continue;
    hypothesis.status = 'replaced';
  }
}

/** A working fix copies the confirmed causes' words, a line each, and one of them may have been replaced since. */
function withdrawReplacedCause(state: Investigation): void {
  const lines = state.cause.whyFails?.split('\n') ?? [];
  const stands = (line: string): boolean => confirmedHypotheses(state).some(({ statement }) => statement === line);
  const isStale = ({ status, statement }: RankedHypothesis): boolean =>
    status === 'replaced' && lines.includes(statement) && !stands(statement);
  if (state.hypotheses.some(isStale)) state.cause.whyFails = confirmedText(state, 'statement');
}

/** The latest over commits, and the latest over keys. */
export function standingBisects(investigation: Investigation): EntryOf<'bisected'>[] {
  return [...new Map(entriesOf(investigation, 'bisected').map((entry) => [searchedOver(entry), entry])).values()];
}

function noteRun(state: Investigation, evidence: RunEvidence): void {
  state.lastRun = evidence;
  if (!evidence.onSymptom || evidence.variation) return;
  state.seenRed = true;
  state.baseline = evidence;
}

/** The runs of the present loop with no variation, oldest first. */
export function plainRuns({ entries }: Investigation): RunEvidence[] {
  const sinceLoopWasSet = entries.slice(entries.findLastIndex((entry) => entry.type === 'loop') + 1);
  return sinceLoopWasSet.flatMap((entry) => {
    if (entry.type === 'flake') return entry.alone;
    return (entry.type === 'ran' || entry.type === 'minimised') && !entry.evidence.variation ? entry.evidence : [];
  });
}

/** The run that measured the loop as flaky, with the most repeats. Null for a steady loop. */
export function flakeMeasure(investigation: Investigation): RunEvidence | null {
  const flaky = plainRuns(investigation).filter((run) => run.verdict === 'flaky');
  return flaky.sort((a, b) => b.runs - a.runs)[0] ?? null;
}

/** As `file:line`; empty where no file is recorded. */
export function causePlace({ file = '', line }: CauseRecord): string {
  return file && line ? `${file}:${line}` : file;
}

export function confirmedHypotheses({ hypotheses }: Investigation): RankedHypothesis[] {
  return hypotheses.filter(({ status }) => status === 'confirmed');
}

export function hasConfirmedCause(investigation: Investigation): boolean {
  return confirmedHypotheses(investigation).length > 0;
}

/** Of every confirmed cause, each once. Empty where none has one. */
export function confirmedText(investigation: Investigation, part: 'statement' | 'fix'): string {
  return [...new Set(confirmedHypotheses(investigation).flatMap((hypothesis) => hypothesis[part] ?? []))].join('\n');
}

/** One patch that fixes every confirmed cause that has one. */
export function confirmedPatch(investigation: Investigation): Record<string, unknown> | undefined {
  const parts = confirmedHypotheses(investigation).flatMap(({ probe }) => toLeaves(probe?.patch));
  return parts.length > 0 ? fromLeaves(parts) : undefined;
}

/** Why it fails: in the user's words, or else those of the confirmed causes. */
export function causeText(investigation: Investigation): string {
  return investigation.cause.whyFails || confirmedText(investigation, 'statement');
}

/** The files that the loop has written since it last showed the bug, also in the run of `now`. */
export function writtenByLoop({ entries, baseline }: Investigation, now: RunEvidence): Set<string> {
  const runs = entries.flatMap(evidenceIn);
  const baselineAt = runs.findIndex(({ runId }) => runId === baseline?.runId);
  const since = runs.slice(Math.max(0, baselineAt));
  return new Set([...since, now].flatMap(({ written = [] }) => written));
}

/** The fix that turned the present loop green on its own. */
export function workingFix(investigation: Investigation): EntryOf<'fix'> | undefined {
  const fix = current(investigation, 'fix', 'loop');
  return fix?.shortfall === null ? fix : undefined;
}

/** The fix to guard and close with: also one that was green but fell short, where the gate was passed over. */
export function greenFix(investigation: Investigation): EntryOf<'fix'> | undefined {
  return entriesOf(investigation, 'fix').findLast((fix) => fix.evidence.verdict === 'green');
}
