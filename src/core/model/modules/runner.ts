// For an architecture that has no family here, each stage is a module of Transformers, which another process runs.
import type { Weight } from '../weight.ts';

/** A key of config.json that the model reads, and that changes no weight's shape. `a.b` is a key of a section. */
export interface ConfigKey {
  key: string;
  value: unknown;
  /** What a runtime has if it misses the key. */
  fallback: unknown;
}

/** What the model is called with, beside the tokens. */
interface ModuleInputs {
  firstPosition?: number;
  /** Of every token. */
  tokenType?: number;
  /** How many pad tokens follow, which no mask hides. */
  padding?: number;
}

export interface ModuleSpec {
  /** The one part of a graph that is not plain data. */
  runner: ModuleRunner;
  /** Other values for keys of config.json. */
  config: Record<string, unknown>;
  inputs: ModuleInputs;
}

/** The rounding to simulate: of each result, and of the input of each product. */
export interface ModuleNoise {
  share: number;
  productShare: number;
  /** How many values of a product's input share one 8-bit scale. 0 where it is not rounded so. */
  eightBitBlock: number;
  seed: number;
}

export interface ModuleCall extends Omit<ModuleSpec, 'runner'> {
  target: string;
  tokens: readonly number[];
  /** By stage: [tokens, its width]. */
  given: ReadonlyMap<string, Float32Array>;
  /** Those of the stage, as patched. */
  weights: readonly Weight[];
  noise?: ModuleNoise;
  /** Each result is rounded to F16, as by a runtime that fuses nothing. */
  inF16: boolean;
  /** The type that Transformers runs it in. */
  type: 'f32' | 'f16' | 'bf16';
}

export interface ModuleRunner {
  /** "transformers 5.9.0". */
  readonly runtime: string;
  configKeys(): readonly ConfigKey[];
  hasTokenTypes(): boolean;
  /** Throws `bad-patch` where the model cannot run with the call's config or inputs. */
  run(call: ModuleCall): Promise<Float32Array>;
}

/** What one hooked pass found of a model. Tensors go by their stored names. */
export interface ModuleDescription {
  runtime: string;
  layerCount: number;
  vocabSize: number;
  maxPositions: number | null;
  /** A stage with a `count` is a router's choice of that many experts. */
  stages: { name: string; width: number; inputs: string[]; weights: string[]; count?: number }[];
  /** The embedding table and the head, by our names for them. */
  tables: Record<string, string>;
  configKeys: ConfigKey[];
  pooling: { mode: 'mean' | 'cls' | 'last' | 'max'; normalize: boolean } | null;
  hasTokenTypes: boolean;
}
