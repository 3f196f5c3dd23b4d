// The state of a placing: which tensor holds which stage, and how the others compare with the run that those guide.
import { onceFor } from '../../../once.ts';
import type { TokenRows } from '../../../reference/operation.ts';
import type { Member } from './series.ts';
import type { GuidedRun, Outputs, Slot } from './guided-run.ts';
import { likeness, UNLIKE, type Likeness } from './likeness.ts';
import type { Hint } from './name-hints.ts';

export interface DumpTensor {
  name: string;
  width: number;
  /** Those that the run covers. */
  rows: TokenRows;
  /** The same rows in Hugging Face order, were they Q or K with RoPE's pairs side by side. */
  unpaired: TokenRows | null;
  /** How many rows the whole tensor has. */
  rowCount: number;
  hint: Hint;
  /** The stage that its name is sure to mean, though perhaps counting layers from one. */
  named: Slot | null;
}

/** A stage that a tensor may be, and in which order. */
export interface Option {
  slot: Slot;
  isAdjacent: boolean;
}

export interface Seat extends Option {
  reason: string;
  /** Whether neither its name nor its own values showed it. */
  isInferred: boolean;
}

export type TensorSeries = Member<DumpTensor>[];

export class Board {
  readonly run: GuidedRun;
  readonly tensors: DumpTensor[];
  readonly layerCount: number;
  readonly seats = new Map<DumpTensor, Seat>();
  /** By the slot's name. */
  readonly holders = new Map<string, DumpTensor>();
  readonly #slots: Map<string, Slot>;
  readonly #likenesses = new WeakMap<Float32Array, Map<TokenRows, Likeness>>();
  #outputs: Outputs = new Map();

  constructor(run: GuidedRun, tensors: DumpTensor[], layerCount: number) {
    this.run = run;
    this.tensors = tensors;
    this.layerCount = layerCount;
    this.#slots = new Map(run.slots.map((slot) => [slot.name, slot]));
  }

  get open(): DumpTensor[] {
    return this.tensors.filter((tensor) => !this.seats.has(tensor));
  }

  /** The embeddings count as the output of a layer before the first. */
  slotAt(role: string, layer: number): Slot | undefined {
    return this.#slots.get(role === 'layer_output' && layer === -1 ? 'embeddings' : `layers.${layer}.${role}`);
  }

  slotNamed(stage: string): Slot | undefined {
    return this.#slots.get(this.run.slotName(stage));
  }

  isFree({ name }: Slot): boolean {
    return !this.holders.has(name);
  }

  seat(tensor: DumpTensor, seat: Seat): void {
    this.seats.set(tensor, seat);
    this.holders.set(seat.slot.name, tensor);
  }

  /** Every stage of the tensor's width, taken or not. */
  optionsOf({ width, unpaired }: DumpTensor): Option[] {
    return this.run.slots.flatMap((slot) => {
      const orders = unpaired && /^[qk]_/.test(slot.role) ? [false, true] : [false];
      return slot.width === width ? orders.map((isAdjacent) => ({ slot, isAdjacent })) : [];
    });
  }

  /** Brings the run up to date with the seats. */
  async refresh(): Promise<void> {
    this.#outputs = await this.run.run(this.#standIns());
  }

  /** The outputs that would change, up to one stage, if the tensor took the option. */
  async changesIf(tensor: DumpTensor, option: Option, lastIndex: number): Promise<Outputs> {
    const standIns = this.#standIns().set(option.slot.name, rowsIn(tensor, option));
    const outputs = await this.run.attempt(standIns, lastIndex);
    return new Map([...outputs].filter(([name, values]) => values !== this.#outputs.get(name)));
  }

  likeness(tensor: DumpTensor, option: Option, outputs = this.#outputs): Likeness {
    const output = outputs.get(option.slot.name);
    if (!output) return UNLIKE;
    const known = onceFor(this.#likenesses, output, () => new Map());
    const rows = rowsIn(tensor, option);
    return onceFor(known, rows, () => likeness(rows, output, this.run.compared));
  }

  /** The options, the nearest first. */
  ranked(tensor: DumpTensor, options: Option[], measure: keyof Likeness): (Option & { distance: number })[] {
    return options
      .map((option) => ({ ...option, distance: this.likeness(tensor, option)[measure] }))
      .sort((a, b) => a.distance - b.distance || 0);
  }

  /** Whether a step later than this one is placed, so that a fault in this one can show there. */
  isFollowed({ index }: Slot): boolean {
    return [...this.seats.values()].some(({ slot }) => slot.step && slot.index > index);
  }

  #standIns(): Map<string, TokenRows> {
    return new Map([...this.seats].map(([tensor, seat]) => [seat.slot.name, rowsIn(tensor, seat)]));
  }
}

function rowsIn({ rows, unpaired }: DumpTensor, { isAdjacent }: Option): TokenRows {
  return (isAdjacent && unpaired) || rows;
}

/** A slot's layer, where the embeddings are before the first and the final norm ends the last. */
export function streamLayer({ role, layer }: Slot, layerCount: number): number | null {
  if (role === 'embeddings') return -1;
  return role === 'final_norm' ? layerCount - 1 : layer;
}
