import type { ArtifactFormat } from '../formats/artifact.ts';
import { FAULT_KEYS, type StageFaults } from './graph/faults.ts';
import type { ModelSpec } from './spec.ts';
import type { Weights } from './weight.ts';
import type { Layout } from './weights/layout.ts';

/** All that a forward pass needs. */
export interface Network {
  readonly spec: ModelSpec;
  readonly weights: Weights;
}

export interface Model extends Network {
  readonly name: string;
  readonly format: ArtifactFormat;
  /** Where files of each format keep its weights. */
  readonly layout: Layout;
  /** What a GGUF file calls its mix of types, for people: "Q4_K_M". Its tensors say how they were rounded. */
  readonly fileType?: string;
  /** Ollama's own Gemma 3 files need hold no chat template, and no rows for image tokens. */
  readonly dialect?: 'ollama';
  /** What decode steps use instead, where a patch makes them differ from prefill. Unchanged weights are shared. */
  readonly decode?: Network;
  /** Loaded on first use, then kept. */
  tokenizer(): Promise<Tokenizer>;
}

export interface ChatMessage {
  role: string;
  content: string;
}

export interface EncodeOptions {
  /** Whether to add what the tokenizer puts around a text, such as BOS. Default true. */
  addSpecialTokens?: boolean;
  /** Whether markers such as <|im_start|> in the text are cut up like ordinary text. Default false. */
  splitSpecialTokens?: boolean;
}

export interface Tokenizer {
  /** One more than the highest token ID. The model's vocabulary may be padded past it. */
  readonly size: number;
  readonly bosId: number | null;
  readonly eosId: number | null;
  /** Markers that are matched whole in a text and never merged: added, control and user-defined tokens. */
  readonly specialIds: ReadonlySet<number>;
  /** The Jinja source. */
  readonly chatTemplate: string | null;
  encode(text: string, options?: EncodeOptions): number[];
  /** Keeps special tokens and all spaces. An ID without a token gives nothing. */
  decode(ids: readonly number[]): string;
  /** The vocabulary's own spelling, such as "Ġowl". */
  piece(id: number): string | undefined;
  /** The text of a chat, ending where the assistant's reply begins. `template` replaces the model's own. */
  renderChat(messages: readonly ChatMessage[], template?: string): string;
}

export type Phase = 'prefill' | 'decode';

export function networkFor(model: Model, phase: Phase): Network {
  return phase === 'decode' ? (model.decode ?? model) : model;
}

/** The faults in a model that only the CPU can make, by their keys in a patch. */
export function cpuOnlyIn(model: Model): string[] {
  const stages = [model, networkFor(model, 'decode')].flatMap(({ spec }) => spec.stages);
  const faults = stages.flatMap(({ faults = {} }) => Object.keys(faults) as (keyof StageFaults)[]);
  return [...new Set(faults)].map((fault) => FAULT_KEYS[fault]);
}
