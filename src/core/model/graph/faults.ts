// Mistakes that no setting of a correct operation gives. A patch puts them around a stage, and only the CPU makes them.
import type { InsideEdit, Region, ValueEdit } from '../patch/stage-schema.ts';

export interface StageFaults {
  /** Present in every stage that a patch's `stages` has changed or added. */
  mistakes?: StageMistakes;
  /** In a norm: each square, or their sum, is held in F16. Where that overflows, the row is normalized to zeros. */
  squaresInF16?: 'each' | 'sum';
  /** In attention: query-key products are held in F16. `all`: masked ones too, as where the mask is added to them. */
  scoresInF16?: 'visible' | 'all';
  cache?: CacheFault;
  /** In a convolution or a recurrence: each decode step begins with nothing of the tokens before it. */
  stateLost?: boolean;
}

export interface StageMistakes extends InsideEdit {
  /** For each input. */
  reads?: ((ValueEdit & { width: number }) | null)[];
  writes?: ValueEdit;
  /** In a copy: the region that comes from its second input. */
  take?: Region;
  /** In a module: what Transformers calls it and its inputs. */
  standsFor?: { name: string; inputs: string[] };
}

/** What a broken KV cache shows a query. Slot j should hold token j; a range is [first, end). */
export interface CacheFault {
  /** Slots that are not seen, or that hold zeros. Neither includes the query's own. */
  hidden?: [number, number];
  zeroed?: [number, number];
  /** The query's own slot is read before it is written. */
  ownSlotEmpty?: boolean;
  /** Slots of zeros are seen past the last token: this many, or all before that one. */
  extraSlots?: number;
  readsUpTo?: number;
  /** The keys are cached as they were before RoPE: all, or all but the query's own. */
  unrotated?: 'all' | 'earlier';
  /** Slot j holds the value of token j - valueLag. */
  valueLag?: number;
}

/** Each fault's key in a patch. */
export const FAULT_KEYS: Record<keyof StageFaults, string> = {
  mistakes: 'stages',
  squaresInF16: 'squaresInF16',
  scoresInF16: 'attention.scoresInF16',
  cache: 'attention.cache',
  stateLost: 'stateLost',
};
