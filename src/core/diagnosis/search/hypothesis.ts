import type { Finding } from '../../formats/finding.ts';
import type { GraphSettings, LayerSettings } from '../../model/graph/read-settings.ts';
import type { Model } from '../../model/model.ts';
import type { ModelPatch, NetworkPatch } from '../../model/patch/schema.ts';
import type { Weights } from '../../model/weight.ts';
import type { Reference } from '../../reference/reference.ts';
import type { Stage } from '../../reference/stages.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import type { CauseId } from '../cause-ids.ts';
import type { Sequence } from '../judging/evaluator.ts';
import type { StageValues } from '../judging/replay.ts';
import type { Cause } from '../result.ts';
import type { Gauge } from './gauge.ts';

/** What a cause says of itself, whatever the case. */
export interface CauseText {
  id: CauseId;
  /** Where such a fault usually lives, if it is in the runtime. */
  inRuntime: string;
  /** The same, if it is in the model's files. Absent where no file can hold it. */
  inFiles?: string;
  fix: string;
}

/** `isInFiles`: whether a correct run of the candidate's files has the fault. Null where that is not known. */
export function whereToLook({ inRuntime, inFiles }: CauseText, isInFiles: boolean | null): string {
  if (!inFiles || isInFiles === false) return inRuntime;
  return isInFiles ? inFiles : `${inRuntime} Or in its files: ${inFiles}`;
}

/** A kind of mistake in a forward pass. The search does the fitting, scoping and proving. */
export interface TensorCause extends CauseText {
  /** The forms that the mistake could take at this site. Empty where it cannot act on any suspect. */
  propose(site: Site): TensorHypothesis[] | Promise<TensorHypothesis[]>;
}

/** The files that the candidate ran. */
export interface CandidateFiles {
  model: Model;
  /** How a patch names them. */
  path: string;
  /** The weights that differ from the reference's by more than their storage type explains. */
  mismatched: ReadonlySet<string>;
  /** Those of them that differ by a change of low rank, with about that rank. */
  lowRank?: ReadonlyMap<string, number>;
  /** Those of them whose codes or scales were packed wrongly, with the finding that says how. */
  mispacked?: ReadonlyMap<string, Finding>;
  /** The same weights, as they were meant. */
  fixed?: Weights;
  /** The reference's weights that the quantizer has folded scales into, with the same folded in. */
  rescaled?: Weights;
}

/** One layer's part of a divergence, or the part outside the layers. */
export interface Site {
  /** The recorded stage that diverged. */
  stage: Stage;
  /** Only its rows in the phase that is being tried. */
  recording: Recording;
  expected: DenseRecording;
  /** The stages here that could have gone wrong. */
  suspects: Stage[];
  /** The settings of the suspects' layer; null outside the layers. */
  layer: LayerSettings | null;
  reference: Reference;
  /** The reference's. */
  settings: GraphSettings;
  sequence: Sequence;
  files: CandidateFiles | null;
  /** One more than the highest ID that the tokenizer has. */
  tokenizerSize: number;
  /** Whether a replay takes so little that hundreds of forms can be tried. */
  isCheap: boolean;
  firstWrongToken: number | null;
  /** Present where kinds of mistake are searched for. */
  gauge?: Gauge;
  /** What `digest` makes of each wanted stage on the way to `stage`, with what it reads and gives in the correct replay. */
  spanValues<Digest>(digest: (values: StageValues) => Digest, wants?: (stage: Stage) => boolean): Promise<Digest[]>;
}

export type Parameter =
  /** Each is tried. */
  | { choices: number[] }
  /**
   * Fitted. `likely` values are preferred where they fit as well; if `correct` does, the hypothesis is dropped. No valid
   * config holds a value under `leastValid`.
   */
  | { low: number; high: number; logarithmic: boolean; likely?: number[]; correct?: number; leastValid?: number };

/** A bug can give any value, so each is tried. But one that no config may hold is named only once it is proven. */
export function isValidSetting({ parameter }: TensorHypothesis, value: number): boolean {
  return !parameter || 'choices' in parameter || value >= (parameter.leastValid ?? -Infinity);
}

export interface TensorHypothesis {
  parameter?: Parameter;
  /** The mistake as if made in every layer, with `layers.*.` in weights' names. `value` is the parameter's. */
  patch(value: number): ModelPatch;
  /** What it acts on: norms or weights, by name. */
  subjects?: string[];
  /** What happened, with the real numbers. `subjects` lists all that the same mistake was found in. */
  explain(value: number, subjects: string): string;
  /** What fixes a file whose weights hold this mistake. Without it, they are taken from the reference. */
  undo?(value: number): NetworkPatch;
  /** The phases in which this form has this name. Default: all. */
  phases?: Cause['phase'][];
  /**
   * Other values, with the same effect where the mistake only silences or saturates something. If the recording fits
   * these as well, it does not show this mistake.
   */
  decoy?(value: number): ModelPatch;
  /** The candidate's files hold this very mistake, so it is named before any other that fits. */
  isInFiles?: boolean;
  /** The errors point to it, so its parameter is fitted before any other. */
  isIndicated?: boolean;
  /** It fits many faults that have a better name, so it counts only where nothing else does. */
  lastResort?: boolean;
  /** A later recording bears it out, against a mistake that gives the same values here. */
  isSeenLater?: boolean;
  /** It was read off this layer's own values, so it says nothing of other layers. */
  isLocal?: boolean;
}
