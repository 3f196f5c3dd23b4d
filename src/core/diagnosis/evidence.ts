// What is known of a candidate's run before it is examined.
import type { Finding } from '../formats/finding.ts';
import type { Model, Tokenizer } from '../model/model.ts';
import type { Prompt } from '../model/tokenizer/prompt.ts';
import type { Fingerprinter, Gap, Trace } from '../trace/trace.ts';
import type { JudgedStage } from './judging/walk.ts';
import type { Fixable } from './report/fix-patch.ts';
import type { CandidateFiles } from './search/hypothesis.ts';

/** The files that the candidate ran, as compared with the reference's. */
export interface ComparedFiles extends CandidateFiles {
  /** The weights that were compared, and are correct copies. */
  correct: ReadonlySet<string>;
}

export interface TraceEvidence {
  trace: Trace;
  reference: Model;
  /** Null where the reference has none that we can read. */
  tokenizer: Tokenizer | null;
  /** Null where the trace's text is not known. */
  prompt: Prompt | null;
  /** Whether one of our own engines made the trace, so that how it rounds is known. */
  isOurRun?: boolean;
  /** What was set aside before the trace came here. */
  setAside?: Gap[];
  files: ComparedFiles | null;
  findings: Finding[];
  fixable: Fixable | null;
  /** Whether the reference's weights are a rounded copy of those that the trace was made with. */
  referenceIsCopy?: boolean;
  /** Whether the reference is the candidate's own model, as checked against a trusted trace. */
  referenceIsFromTrace?: boolean;
  /** As in a request. */
  layers?: string;
  /** The model that our CPU engine ran to make the trace, where it did. */
  ranOnCpu?: Model;
  /** The stages whose replay and reference values are wanted afterwards. Default: all, where they fit in memory. */
  keeps?: (name: string) => boolean;
  /** For the values of the other stages, so that they can be known when they are computed again. */
  fingerprintOf?: Fingerprinter;
  /** In a long run, hears of the first divergence as soon as it is known. */
  onFirstWrong?: (wrong: FirstWrong) => void;
}

export type FirstWrong = Pick<JudgedStage, 'step' | 'layer' | 'cause'>;

/** The prompt that a trace says it ran. */
export function promptOf({ metadata: { prompt, messages } }: Trace): Prompt | null {
  return prompt === undefined ? null : { text: prompt, messages };
}
