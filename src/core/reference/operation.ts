import type { Operation } from '../model/graph/settings.ts';
import type { ModuleCall, ModuleNoise } from '../model/modules/runner.ts';
import type { StageOutline } from '../model/spec.ts';
import type { Weight } from '../model/weight.ts';

/** A stage with the weights that the model has for it, each matrix before its bias. */
export type WeightedStage<Of extends Operation = Operation> = StageOutline<Of> & { weights: Weight[] };

/** Moves each score and each probability up or down by `share` of itself, to stand for a runtime's rounding. */
export interface Disturbance {
  share: number;
  seed: number;
}

export interface StageContext {
  /** The IDs of the tokens whose rows are being computed. */
  tokens: readonly number[];
  /** The index in the sequence of the first of them. */
  firstToken: number;
  /** Tokens from this one on came one at a time, so none of them had a later one to see. Default: none did. */
  firstDecoded?: number;
  /** What stages keep of earlier passes: keys and values, or a state. Without it, the rows begin the sequence. */
  memory?: Map<string, Float32Array>;
  disturb?: Disturbance;
  /** For a module of Transformers, which rounds inside itself: the noise to simulate, and whether it runs in F16. */
  moduleNoise?: ModuleNoise;
  inF16?: boolean;
  /** For a module: the type that it really runs in, where that is not F32. */
  moduleType?: ModuleCall['type'];
  /** In place of the exact product, in an operation that has several. */
  project?(input: Float32Array, weights: Weight[]): Promise<Float32Array>;
  /** By row: the experts that a router takes as chosen, where a near tie may have fallen otherwise. */
  choices?: ReadonlyMap<number, readonly number[]>;
}

/** The CPU's form of an operation. Tensors are row-major, with a row for each token. */
export interface CpuOperation<Of extends Operation> {
  /** How many times its values are rounded by a runtime that fuses nothing. */
  roundings: number;
  /** The same for its inputs, where it works on them before it mixes them. */
  inputRoundings?: number;
  /** In multiply-adds of a matrix product. Default: that of a few steps of a plain loop for each value. */
  cost?(stage: WeightedStage<Of>, rows: number): number;
  run(stage: WeightedStage<Of>, inputs: Float32Array[], context: StageContext): Float32Array | Promise<Float32Array>;
}

/** A step of a plain loop takes about as long as this many multiply-adds of a matrix product. */
export const LOOP_STEP = 20;

/** Rows of one value, the first of which belongs to `firstToken`. */
export interface TokenRows {
  values: Float32Array;
  width: number;
  firstToken: number;
}
