import { BUDGET } from '../../memory-budget.ts';
import type { RowRange, Rows } from '../../reference/row-pass.ts';

/** A draw of the noise by its number, or the values without any. */
export type Draw = number | 'exact';

interface Entry<Key> {
  key: Key;
  draw: Draw;
  rows: Rows;
}

/** A layer has two sums, and whatever is computed next follows from one of them. */
const CHECKPOINTS = 2;

/** The values of a replay that were used last, within a budget. Any other can be computed again. */
export class ValueCache<Key> {
  readonly #byKey = new Map<Key, Entry<Key>[]>();
  /** Longest unused first. */
  readonly #entries = new Set<Entry<Key>>();
  readonly #checkpoints = new Map<Draw, Entry<Key>[]>();
  #bytes = 0;

  /** Some that include `wanted`. */
  find(key: Key, draw: Draw, wanted: RowRange): Rows | undefined {
    const covers = ({ first, end }: RowRange): boolean => first <= wanted.first && end >= wanted.end;
    const entry = this.#byKey.get(key)?.find((one) => one.draw === draw && covers(one.rows));
    if (entry && this.#entries.delete(entry)) this.#entries.add(entry);
    return entry?.rows;
  }

  /** The latest checkpoints outlast the budget, so that a trace with no whole tensor is never replayed from its start. */
  add(key: Key, draw: Draw, rows: Rows, isCheckpoint: boolean): void {
    const entry = { key, draw, rows };
    this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), entry]);
    this.#entries.add(entry);
    this.#bytes += rows.values.byteLength;
    if (isCheckpoint) this.#checkpoints.set(draw, [...(this.#checkpoints.get(draw) ?? []), entry].slice(-CHECKPOINTS));
    for (const oldest of this.#entries) {
      if (this.#bytes <= BUDGET.replay) break;
      if (oldest !== entry && !this.#checkpoints.get(oldest.draw)?.includes(oldest)) this.#remove(oldest);
    }
  }

  drop(key: Key): void {
    for (const entry of this.#byKey.get(key) ?? []) this.#remove(entry);
  }

  #remove(entry: Entry<Key>): void {
    const others = (this.#byKey.get(entry.key) ?? []).filter((other) => other !== entry);
    if (others.length > 0) this.#byKey.set(entry.key, others);
    else this.#byKey.delete(entry.key);
    this.#entries.delete(entry);
    this.#bytes -= entry.rows.values.byteLength;
  }
}
