// Where files keep a model's weights. Blocks give the usual places, and a family those that its checkpoints change.
import type { StoredTensor } from '../../formats/artifact.ts';

/** A matrix or a norm, with any bias. */
export interface Module {
  /** Ours, without the layer. A * stands for an expert's number. */
  name: string;
  /** In safetensors and RDRR files. */
  hf: Places;
  gguf: Places;
}

/** A name is short for a place with nothing else to say. Of several, the first that a file has counts. */
export type Places = string | Place | (string | Place)[];

export interface Place {
  /** Without the model's and the layer's prefix, and without its ending. A * stands for an expert's number. */
  name: string;
  /** In place of `.weight` and `.bias`. */
  endings?: Partial<Record<WeightLayout['kind'], string>>;
  /** Whether one tensor holds all the experts, along a first axis. */
  isStacked?: boolean;
  /** Whether the matrix is stored [in, out]. */
  isTransposed?: boolean;
  /** Which outputs of a fused tensor are the module's. */
  part?: FusedPart;
  /** The size of a head, where the outputs are in adjacent-pair order. */
  pairedHeadDim?: number;
  /** Where each head's outputs are a matrix of their own, along a first axis: how many heads. */
  heads?: number;
  tiledOutputs?: Tiling;
  tiledInputs?: Tiling;
  /** Whether the file has -exp of each value of the weight. A bias is as it is. */
  isNegatedExponential?: boolean;
}

/** From `first` on lie heads in equal groups. The file has the first head of every group, then the second, and so on. */
export interface Tiling {
  first: number;
  headDim: number;
  heads: number;
  groups: number;
}

/** Of `total` outputs: from `first` on, `run` of every `period`. Without those two, they lie together. */
export interface FusedPart {
  total: number;
  first: number;
  run?: number;
  period?: number;
}

export interface WeightLayout {
  module: Module;
  kind: 'weight' | 'bias';
  layer: number | null;
  /** [out, in] or [size]. */
  shape: number[];
  /** A bias that the settings do not call for. llama.cpp applies any that it finds; other runtimes do not load it. */
  isOptional?: boolean;
  /** What a norm adds to this weight as it runs. llama.cpp's converter adds that to the file instead. */
  normOffset?: number;
  expert?: { index: number; count: number };
}

/** How a family's files differ from the usual. */
export interface Checkpoint {
  /** What may stand before each tensor of the decoder, the usual first. */
  prefixes?: readonly string[];
  /** What stands before a layer's number. */
  layers?: string;
  /** By module. */
  hf?: Readonly<Record<string, Places>>;
  gguf?: Readonly<Record<string, Places>>;
  /** How many layers after the model's own the files may hold, for predicting further tokens. */
  spareLayers?: number;
  /** GGUF tensors that are no weight of the graph, and that llama.cpp accepts. */
  spareTensors?: readonly string[];
  /** The files' tensors as the places expect them, where several stored ones make up one. */
  sanitize?(tensors: ReadonlyMap<string, StoredTensor>): ReadonlyMap<string, StoredTensor>;
}

export interface Layout {
  weights: ReadonlyMap<string, WeightLayout>;
  checkpoint: Checkpoint;
}

/** The places of modules that lie one after another in a fused tensor, given each one's outputs. */
export function fused(place: string | Place, sizes: Record<string, number>): Record<string, Place> {
  const total = Object.values(sizes).reduce((sum, size) => sum + size);
  const places: Record<string, Place> = {};
  let first = 0;
  for (const [module, size] of Object.entries(sizes)) {
    places[module] = { ...asPlace(place), part: { total, first } };
    first += size;
  }
  return places;
}

export function asPlace(place: string | Place): Place {
  return typeof place === 'string' ? { name: place } : place;
}
