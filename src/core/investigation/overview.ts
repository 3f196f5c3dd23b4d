import type { DiagnosisResult } from '../diagnosis/result.ts';
import type { RunSummary } from '../history/run.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { CutTarget } from './actions.ts';
import type { HypothesisDraft, InvestigationPhase } from './entries.ts';
import type { Insight, InsightDraft } from './insight.ts';
import type { Investigation } from './investigation.ts';
import type { LoopResult } from './loops/loop-result.ts';
import type { CommandLine } from './loops/loop.ts';

export interface InvestigationSummary {
  id: string;
  title: string;
  phase: InvestigationPhase | 'closed';
  /** Closed, with a loop that was seen to go from red to green. */
  solved: boolean;
  updatedAt: string;
}

/** An investigation, with what the history and the disk add to it. Making one runs no command. */
export interface Overview {
  investigation: Investigation;
  /** Every run that its entries name. */
  runs: RunSummary[];
  /** Of the loop's latest run. */
  lastResult: LoopResult | null;
  /** The first diagnosis that it holds. */
  diagnosis: DiagnosisResult | null;
  /** Past lessons with the same words or tags, best first. */
  insights: Insight[];
  /** Likely causes that are not among its hypotheses yet. */
  suggestions: HypothesisDraft[];
  cutTargets: CutTarget[];
  /** The project's own test command, where its files show one. */
  suite: CommandLine | null;
  /** Those written by hand, then those that its runs filled. */
  ledgers: Ledger[];
  /** The insight as saved, or as closing would save it. */
  insight: InsightDraft;
  /** An earlier insight that the saved one could be merged with. */
  nearDuplicate: Insight | null;
}
