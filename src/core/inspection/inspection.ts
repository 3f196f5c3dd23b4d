/**
 * [rows, columns] cells for a heat map. NaN marks a cell that was not recorded, and Infinity one that holds a value
 * that is not finite. Where a cell stands for several values, it is the one of largest magnitude.
 */
export interface Grids {
  columns: number;
  /** How many of the tensor's dimensions each column stands for. */
  dimsPerColumn: number;
  reference: Float32Array;
  candidate: Float32Array;
  difference: Float32Array;
  /** The token whose difference each cell shows. */
  differenceTokens: Int32Array;
}

export interface WorstValue {
  token: number;
  dim: number;
  reference: number;
  candidate: number;
}

export interface TopLogit {
  id: number;
  /** Empty where there is no tokenizer. */
  text: string;
  logit: number;
  /** Null where the whole row was not recorded. */
  probability: number | null;
}

/** One tensor of a candidate beside what it should be, cut down to what a window can draw. */
export interface Inspection {
  width: number;
  /** The tokens that each row of the grids stands for: one, or in a long trace several. */
  rowTokens: number[][];
  /** Candidate minus reference. */
  values: Grids;
  /** The RMS of each head, and its relative error. Null for a tensor without heads. */
  heads: Grids | null;
  /** The largest differences, worst first. */
  worst: WorstValue[];
}

export interface TopLogits {
  token: number;
  reference: TopLogit[];
  candidate: TopLogit[];
}

export interface WeightedExpert {
  expert: number;
  weight: number;
}

/** The experts that each side gave one token, by their numbers. */
export interface ExpertChoices {
  token: number;
  reference: WeightedExpert[];
  candidate: WeightedExpert[];
}
