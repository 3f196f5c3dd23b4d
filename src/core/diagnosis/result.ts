import type { Finding } from '../formats/finding.ts';
import type { ModelPatch } from '../model/patch/schema.ts';
import type { Runtime, RuntimeOptions } from '../runtime/runtimes.ts';
import type { Boundary, Step } from '../trace/boundaries.ts';
import type { MatmulRounding, Gap, Precision, SamplingSettings } from '../trace/trace.ts';
import type { CauseId } from './cause-ids.ts';
import type { ServerReport } from './server/report/server-report.ts';

/** The arguments of `faultline diagnose`. Plain JSON. */
export interface DiagnosisRequest extends RuntimeOptions {
  /** A model, a trace, a server's address, a saved response, or `text:` and an answer. */
  candidate: string;
  /** A model or a trace. Empty to look only for a trace's first NaN. */
  reference: string;
  /** A PEFT LoRA adapter, whose base is then the reference. */
  adapter?: string;
  prompt?: string;
  /** Whether `prompt` is a user's message, to be put through the chat template. */
  chat?: boolean;
  /** In place of `prompt`: how long the built-in prompt is to be. */
  promptTokens?: number;
  /** The weights that a trace's runtime loaded. */
  model?: string;
  /** The F16 or source-precision control: a model or a trace. */
  control?: string;
  /** The candidate's conversion report, where it is kept outside the artifact. */
  report?: string;
  /** A merge patch or JSON patch for the candidate's run. */
  runtimeConfig?: unknown;
  /** The runtime that runs a candidate model, in place of our own engines. */
  with?: Runtime;
  /** Where a candidate model runs. `auto` takes a hardware adapter if there is one, else the CPU. */
  engine?: 'auto' | 'cpu' | 'webgpu';
  /** What runs a reference model. `auto` takes Transformers where Faultline has no family for it. */
  referenceEngine?: 'auto' | 'faultline' | 'transformers';
  /** Whether Transformers may run code that comes with the reference. */
  trustRemoteCode?: boolean;
  /** For a dump with the user's own tensor names. */
  nameMap?: unknown;
  /** What a trace's runtime computed in, where the trace does not say or says wrongly. */
  precision?: Precision;
  /** How a trace's runtime holds its matrices, where their file is not at hand: Q4_K_M, int8. */
  weights?: string;
  /** How it rounds the input of a matrix product. */
  activations?: MatmulRounding;
  /** How many tokens a candidate model decodes after the prompt. */
  decodeSteps?: number;
  /** The layers to judge, as "0-3,10" or "all". A reference on the Hub is then fetched by range, and not downloaded. */
  layers?: string;
  /** A server's name for the model, where it has several. */
  servedModel?: string;
  /** Whether a server on another machine may be contacted. */
  allowRemote?: boolean;
  /** In seconds, for each request to a server. */
  timeout?: number;
  /** Chooses the prompts that a server is asked. */
  seed?: number;
  /** Whether a saved answer was made at temperature 0, with no penalty. */
  greedy?: boolean;
}

export type Verdict = 'match' | 'diverged' | 'inconclusive';
export type Classification = 'tokenization' | 'artifact' | 'numerics' | 'surface-parity' | 'benchmark-only';

/** Stands for the error of a tensor that holds NaN or infinity, since JSON has neither. */
export const NON_FINITE_ERROR = 1e30;

/** Errors and allowances are relative: a distance divided by the size of the right values. */
export interface DiagnosisResult {
  verdict: Verdict;
  /** The verdict in words. That of a match also says how large a fault could have gone unseen. */
  summary: string;
  classification: Classification | null;
  /** Why it is classified so. */
  evidence: string[];
  firstDivergence: Divergence | null;
  /** What was not verified or not used, the most pressing first. Any of them forbids a match. */
  gaps: Gap[];
  /** Best first. Later faults follow the first one's causes. */
  causes: Cause[];
  /** Divergences that no known cause reproduces. */
  unexplained: Unexplained[];
  /** Recordings that are wrong although what was computed from them is right. They do not count as divergences. */
  faultyProbes: Divergence[];
  control: Control;
  tokens: TokenComparison;
  /** Every boundary of the model in execution order, recorded or not, and each finer step that was recorded. */
  stages: StageResult[];
  coverage: Coverage;
  /** What the file checks found in the candidate, and in it against the reference. */
  findings: Finding[];
  /** How good a correct quantization is. Null for anything else. */
  quality: Quality | null;
  /** Steps of the reference whose values overflow F16, or come within a factor of 4 of it. */
  headroom: Headroom[];
  /** The next run to make, where one would tell more. */
  nextProbe: Probe | null;
  warnings: string[];
  candidate: Side;
  reference: Side;
  /** Null where neither side has a model. The heads are those of the first attention, and unknown in Transformers. */
  shape: { layers: number; heads: number | null; kvHeads: number | null; headDim: number | null } | null;
  /** For a batch: each row's outcome. The rest of the result is that of the row that is `shown`. */
  batch?: { shown: number; rows: { verdict: Verdict; summary: string }[] };
  /** Where the candidate is a server or a saved answer. */
  server?: ServerReport;
  /** The run's ID in history, once saved. Its traces have the roles of `TraceRole`. */
  runId?: string;
}

/** `expected`: each stage replayed from the candidate's own input. `reference`: the reference's own run. */
export type TraceRole = 'candidate' | 'expected' | 'reference';

export interface Side {
  name: string;
  kind: 'model' | 'trace' | 'server' | 'response';
  /** What ran it: "faultline cpu", "transformers 5.9.0". */
  runtime: string;
  /** The runtime's back end or provider, where its trace says. */
  backend?: string;
  /** The GPU adapter that did the reference's large products, each checked against the CPU. */
  productsOn?: string;
  /** The arguments after `faultline` that record it again. Only for a trace that was recorded on this machine. */
  command?: string[];
  /** Where we ran it; null for a trace. */
  engine: 'cpu' | 'webgpu' | 'transformers' | null;
  precision: Precision;
  /** The type that its file or trace names, else the commonest storage type of its matrices. */
  weights: string | null;
  /** For a reference that was fetched by range. */
  fetched?: { commit: string; bytes: number };
}

export interface Divergence {
  boundary: Boundary;
  layer: number | null;
  /** The index of the first token whose row is wrong. */
  token: number | null;
  error: number;
  allowance: number;
  /** Set where an earlier stage was not verified or not recorded, so that the fault may begin there. */
  atOrBefore?: true;
  /** The finer step that was wrong first, where the trace has one. */
  step?: Step;
}

/** The part of a runtime config that causes write. It is a merge patch, so a null removes a key. */
export interface CausePatch {
  model?: ModelPatch;
  inference?: { sampling: Partial<SamplingSettings> };
}

export interface Cause {
  id: CauseId;
  /** Whether the reference, patched, reproduces the candidate within the allowance. */
  confirmed: boolean;
  /** What happened, with the real numbers. */
  explanation: string;
  /** Where to look: in the files, in the runtime, or in both where nothing says which. */
  livesIn: string;
  fix: string;
  /** Makes the reference go wrong in the same way. */
  patch: CausePatch;
  /** Merged into the candidate's runtime patch, it fixes the candidate. Null where we do not run it, or cannot. */
  fixPatch: Record<string, unknown> | null;
  /** Where it first shows. */
  boundary: Boundary;
  layer: number | null;
  /** The layers that it was seen in; empty outside the layers. */
  layers: number[];
  phase: 'prefill' | 'decode' | 'both';
  /** The error there before and after the patch, and the allowance. */
  proof: { before: number; after: number; allowance: number };
  /** Other causes that fit this trace equally well. `nextProbe` says how to tell them apart. */
  indistinguishableFrom: CauseId[];
}

export interface Unexplained extends Divergence {
  /** The error's pattern: which tokens, heads and dimensions; a scale, an offset, zeros. */
  pattern: string[];
}

export interface Control {
  /** `quantized-path`: the control is good. `shared`: it is bad too. Null: none was run, or it proves nothing. */
  verdict: 'quantized-path' | 'shared' | null;
  /** What it shows, or how to make one. Null where a control has no use. */
  explanation: string | null;
}

export interface TokenInfo {
  id: number;
  /** Decoded, with its spaces; empty where there is no tokenizer. */
  text: string;
}

export interface TokenComparison {
  status: 'match' | 'diverged' | 'not-compared';
  prompt: string | null;
  /** The prompt's tokens by the reference's tokenizer. */
  reference: TokenInfo[];
  /** The prompt's tokens as the candidate had them. */
  candidate: TokenInfo[];
  /** Indexes into the two lists, aligned; null marks a gap. */
  alignment: { reference: number | null; candidate: number | null }[];
  /** What the candidate sampled after the prompt. */
  generated: TokenInfo[];
}

/**
 * `match`: a fault of 10% is ruled out. `unverified`: it raises no alarm, but its noise could hide such a fault;
 * or `layers` left it out.
 * `inherited`: its input was wrong and not recorded whole, or not finite, so it cannot be judged on its own.
 * `not-recorded`: the trace lacks it.
 */
export type StageStatus = 'match' | 'unverified' | 'diverged' | 'faulty-probe' | 'inherited' | 'not-recorded';

export interface StageResult {
  /** Its name in a trace: `layers.0.q_post_rope`. */
  name: string;
  step: Step;
  boundary: Boundary;
  layer: number | null;
  /** The size of a row, and of a head where it is made of those. Absent in results of release 0.1.0, as is `inputs`. */
  width?: number;
  headDim?: number | null;
  /** The reference checkpoint's module that computes it from what was recorded before: `model.layers.0.self_attn`. */
  module?: string;
  /** The nearest stages of this list that it is computed from. Empty where no model says. */
  inputs?: string[];
  status: StageStatus;
  /** What this stage adds: against the reference, replayed from the candidate's own input. */
  error: number | null;
  allowance: number | null;
  /** Set where only this part of its error is past the tolerance. `error` and `allowance` are then that part's. */
  drift?: 'scale' | 'offset' | 'scatter';
  /** Where it raises no alarm: the largest fault that could be in it. */
  bound: number | null;
  /** The distance from the reference's own run: added and inherited error together. */
  totalError: number | null;
  /** The first wrong token where it diverges, else the worst. */
  token: number | null;
  /** Whether the trace holds only a few of its values. */
  sampled: boolean;
  /** The cause that reproduces it. */
  cause: CauseId | null;
}

export interface Coverage {
  /** In a sentence. */
  summary: string;
  boundariesCompared: number;
  boundariesInModel: number;
  /** The share of all the boundaries' values that were compared, 0 to 1. */
  valueShare: number;
  promptRows: number;
  decodeRows: number;
  /** The lowest and the highest position at which anything was compared. */
  positions?: { first: number; last: number };
  /** Each check that was not made, and why. */
  skipped: string[];
  /** Causes that could not be tried. */
  untestedCauses: CauseId[];
}

export interface Quality {
  /** KL(reference || candidate) of the next-token distributions, in nats. */
  klDivergence: { mean: number; max: number };
  /** The share of rows with the same top token, 0 to 1. */
  topTokenAgreement: number;
  rows: number;
  /** What random noise of the size of its types' rounding costs this model on this prompt, and whether it is near that. */
  usual?: { klDivergence: number; isUsual: boolean };
  /** The matrices whose storage changes their output most on this prompt, worst first. `tensor` is the file's name for it. */
  costliestTensors: { name: string; tensor?: string; storage: string; error: number }[];
}

export interface Headroom {
  name: string;
  /** The largest magnitude. */
  peak: number;
  /** 65,504 over `peak`: below 1, it overflows. */
  ratio: number;
}

export interface Probe {
  reason: string;
  /** A runtime patch for the next run. Empty where the runtime takes none. */
  patch: Record<string, unknown>;
}

/** A diagnosis's `kind` in history. */
export const DIAGNOSIS_RUN = 'diagnose';
