import type { LedgerRow } from '../ledger/ledger.ts';
import type { Task } from '../task.ts';
import type { CauseRecord, HypothesisDraft, InvestigationPhase, Triage } from './entries.ts';
import type { InsightDraft } from './insight.ts';
import type { CommandLine, Loop, Repetition, Variation } from './loops/loop.ts';
import type { CutUnit } from './tools/minimise.ts';

/** What work that runs loops takes. */
export interface LoopTask extends Task {
  /** Redacted output, as it comes. The loop waits for a returned promise, so a slow reader is not flooded. */
  onOutput?: (text: string) => void | Promise<void>;
  /** Puts a yes-or-no question to the user. Without it, a manual loop cannot run. */
  ask?: (question: string) => Promise<boolean>;
}

/** From a saved run, or a loop to run once, or neither. What is left out is measured or guessed. */
export interface OpenRequest extends Partial<Triage> {
  runId?: string;
  loop?: Loop;
}

/** Something in a loop that can be cut down. */
export interface CutTarget {
  /** `flag`: the value of a flag, such as --prompt. `file`: a file. `input`: the loop's own stored input. */
  kind: 'flag' | 'file' | 'input';
  name: string;
  unit: CutUnit;
}

export type BisectRange =
  | { over: 'commits'; good: string; bad: string; carry?: string[]; slowerThanMs?: number }
  /** Each side is a JSON file. The loop's command takes it where it names the failing one, or says {input}. */
  | { over: 'keys'; working: string; failing: string };

/** `allowRepeats` answers the question that an investigation with irreversible side effects asks before repeating. */
export type Action = { allowRepeats?: boolean } & (
  | { type: 'triage'; triage: Partial<Triage> }
  | { type: 'note'; text: string }
  | { type: 'attach'; runId: string }
  | { type: 'set-loop'; loop: Loop; repetition?: Repetition }
  | { type: 'no-loop'; tried: string; needed: string }
  | { type: 'accept' }
  | { type: 'run'; repetition?: Repetition; variation?: Variation }
  | { type: 'flake'; repetition?: Repetition; suite?: CommandLine }
  /** Without a variable, each of the usual six in turn. Without a variation, that variable's usual pin. */
  | { type: 'pin'; variable?: string; variation?: Variation }
  | { type: 'minimise'; target?: CutTarget }
  | { type: 'bisect'; range: BisectRange; runs?: number; loop?: Loop }
  | { type: 'hypothesis'; hypothesis: HypothesisDraft }
  | { type: 'rank'; hypothesis: number; rank: number }
  | { type: 'probe'; hypothesis: number; variation?: Variation }
  | { type: 'judge'; hypothesis: number; status: 'confirmed' | 'refuted'; runId?: string }
  | { type: 'fix'; description: string; variation?: Variation }
  | { type: 'rethink'; answer: string }
  | { type: 'cause'; cause: CauseRecord }
  /** Without a test, the loop itself. `fixFiles` are taken back for the run without the fix. */
  | { type: 'guard'; test?: CommandLine; fixFiles?: string[]; carry?: string[] }
  | { type: 'no-guard'; reason: string }
  /** `suite` null: run none. Left out: the one that the project's files suggest. */
  | { type: 'close'; suite?: CommandLine | null; insight?: Partial<InsightDraft> }
  | { type: 'merge-insight'; into: string }
  | { type: 'pass'; phase: InvestigationPhase; reason: string }
  | { type: 'traceback'; text: string }
  | { type: 'ledger'; ledger: string; row: Pick<LedgerRow, 'name' | 'value'> & Partial<LedgerRow> }
  | { type: 'shapes'; text: string }
  /** `confirmed` is the fingerprint of the preview that the user agreed to. */
  | { type: 'rollback'; to: string; confirmed: string }
  | { type: 'restore'; savedAs: string }
);

export type ActionOf<Type extends Action['type']> = Extract<Action, { type: Type }>;

export interface RollbackPreview {
  root: string;
  /** The full hash. */
  to: string;
  /** Commits that the branch would lose, each as its short hash and subject. */
  commits: string[];
  files: string[];
  /** From the target to what is there now. */
  diff: string;
  /** Stands for exactly this state of the checkout. */
  fingerprint: string;
}
