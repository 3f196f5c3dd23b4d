// What a diagnosis of a server's answers has beside the common result. Errors here are in nats.
import type { CheckId } from '../passage.ts';

export interface ServerReport {
  /** "llama-server", "Ollama". */
  software: string;
  /** The best that it gave. */
  evidence: 'log-probabilities' | 'text';
  /** What was sent, of what was allowed. Null for a saved answer. */
  spent: { requests: number; tokens: number; budget: { requests: number; tokens: number } } | null;
  /** Null where no answer could be compared. */
  fit: ServerFit | null;
  checks: ServerCheck[];
  /** Best first. */
  ranking: RankedCause[];
  answers: ComparedAnswer[];
}

export interface ServerFit {
  /** How many generated tokens were compared. */
  rows: number;
  /** The typical row's. For text: by how much the third least likely choice is behind the reference's. */
  error: number;
  noise: number;
  tolerance: number;
  /** Where there is no alarm: the most that a fault could move the log-probabilities unseen. Null for text. */
  bound: number | null;
  /** The weights that the noise is that of, in words. */
  assumes: string;
}

export interface ServerCheck {
  id: CheckId;
  label: string;
  /** `unclear`: beyond the expected noise, and within that of a coarser rounding or of so few tokens. */
  status: 'match' | 'diverged' | 'unclear' | 'skipped';
  detail: string;
}

export interface RankedCause {
  /** A cause's ID. */
  id: string;
  /** With its fitted parameter. */
  explanation: string;
  /** The values of that parameter which fit about as well. Null where it has none, or was only screened. */
  range?: [least: number, most: number] | null;
  /** The share of the error that it leaves on the answers that it was fitted on, 0 to 1. */
  left: number;
  /** Its error on rows that it was not fitted on. Null where it was not tested. */
  freshError: number | null;
  confirmed: boolean;
}

export interface ComparedAnswer {
  check: CheckId;
  label: string;
  /** The end of its prompt. */
  prompt: string;
  promptTokens: number;
  tokens: ComparedToken[];
}

export interface ComparedToken {
  /** Its index in the sequence. */
  position: number;
  id: number;
  text: string;
  /** The pass that predicted it. */
  phase: 'prefill' | 'decode';
  /** Its probability on each side. Null where the server gave none. */
  server: number | null;
  reference: number;
  /** The reference's likeliest token, where that is another. */
  preferred: { text: string; probability: number } | null;
  error: number;
  noise: number;
  /** Whether this row alone is beyond the noise. */
  isWrong: boolean;
  /** With the confirmed cause patched into the reference. */
  patchedError: number | null;
}
