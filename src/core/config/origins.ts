import { leaves, sameJson, valueAt } from '../formats/json.ts';

/** One line of the config's ledger. */
export interface ValueOrigin {
  /** Such as `inference.sampling.topK`. */
  path: string;
  value: unknown;
  /** The layer that set it: `default`, `model`, a profile's ID, `patch`, or the key of the request that holds it. */
  source: string;
  /** What earlier layers had set, oldest first. */
  overrode: { source: string; value: unknown }[];
}

/** Follows each value of a config as one layer after another is applied. */
export class OriginLedger {
  #origins = new Map<string, ValueOrigin>();

  /** `config` is the whole config after the layer. `written` is the part that the layer set, changed or not. */
  record(source: string, config: unknown, written: unknown): void {
    const origins = leaves(config).map(({ keys, value }): ValueOrigin => {
      const path = keys.join('.');
      const earlier = this.#origins.get(path);
      if (!earlier) return { path, value, source, overrode: [] };
      const isRestated = (valueAt(written, keys) ?? null) !== null;
      if (!isRestated && sameJson(earlier.value, value)) return earlier;
      return { path, value, source, overrode: [...earlier.overrode, { source: earlier.source, value: earlier.value }] };
    });
    this.#origins = new Map(origins.map((origin) => [origin.path, origin]));
  }

  list(): ValueOrigin[] {
    return [...this.#origins.values()];
  }
}
