import type { Codec } from './assemble.ts';

/** As SentencePiece and GGUF both number them. */
export const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5, byte: 6 } as const;

export interface ScoredVocabulary {
  pieces: string[];
  scores: number[];
  types: number[];
  /** Whether a space is put before the text, and after each marker in it. */
  addsSpacePrefix: boolean;
}

const SPACE_MARK = '▁';

export function isMarkerType(type: number): boolean {
  return type === TOKEN_TYPES.control || type === TOKEN_TYPES.userDefined || type === TOKEN_TYPES.unknown;
}

/** SentencePiece BPE as llama.cpp runs it: neighbours merge in order of score, and what is left over becomes bytes. */
export function scoredCodec({ pieces, scores, types, addsSpacePrefix }: ScoredVocabulary): Codec {
  const ids = new Map(pieces.map((piece, id) => [piece, id]));
  const markers = [...pieces.keys()].filter((id) => isMarkerType(types[id]) && pieces[id] !== '');
  const unknown = types.indexOf(TOKEN_TYPES.unknown);
  const allMarkers = anyOf(markers.map((id) => pieces[id]));
  const userMarkers = anyOf(markers.filter((id) => types[id] === TOKEN_TYPES.userDefined).map((id) => pieces[id]));

  const bytesOf = (symbol: string): number[] =>
    Array.from(
      new TextEncoder().encode(symbol),
      (byte) => ids.get(`<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`) ?? unknown,
    ).filter((id) => id >= 0);
  const encodePlain = (text: string): number[] => {
    const symbols = [...(addsSpacePrefix ? ` ${text}` : text).replaceAll(' ', SPACE_MARK)];
    const merged = mergeByScore(symbols, (piece) => scores[ids.get(piece) ?? -1]);
    return merged.flatMap((symbol) => ids.get(symbol) ?? bytesOf(symbol));
  };
  const textBytes = (id: number): number[] => {
    if (types[id] === TOKEN_TYPES.byte) return [Number.parseInt(pieces[id].slice(3, 5), 16)];
    return [...new TextEncoder().encode(isMarkerType(types[id]) ? pieces[id] : pieces[id].replaceAll(SPACE_MARK, ' '))];
  };
  return {
    pieces,
    specialIds: new Set(markers),
    // Splitting on a captured pattern puts the markers at the odd indexes.
    encode: (text, splitSpecialTokens) =>
      text.split(splitSpecialTokens ? userMarkers : allMarkers).flatMap((part, index) => {
        if (index % 2 === 1) return ids.get(part) ?? [];
        return part === '' ? [] : encodePlain(part);
      }),
    decode(tokens) {
      const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(Uint8Array.from(tokens.flatMap(textBytes)));
      return addsSpacePrefix ? text.replace(/^ /, '') : text;
    },
  };
}

/** Captures the longest of the texts that matches. */
function anyOf(texts: string[]): RegExp {
  const escaped = texts.toSorted((a, b) => b.length - a.length).map((text) => RegExp.escape(text));
  return new RegExp(`(${escaped.join('|') || '(?!)'})`);
}

interface Merge {
  left: number;
  piece: string;
  score: number;
}

/** Merges neighbours while any pair is a token: the highest score first, and of equal scores the leftmost. */
function mergeByScore(symbols: string[], scoreOf: (piece: string) => number | undefined): string[] {
  const previous = symbols.map((_, index) => index - 1);
  const next = symbols.map((_, index) => index + 1);
  const queue = new MergeQueue();
  const offer = (left: number): void => {
    if (left < 0 || next[left] >= symbols.length) return;
    const piece = symbols[left] + symbols[next[left]];
    const score = scoreOf(piece);
    if (score !== undefined) queue.push({ left, piece, score });
  };
  for (const index of symbols.keys()) offer(index);
  for (let merge = queue.pop(); merge; merge = queue.pop()) {
    const { left, piece } = merge;
    const right = next[left];
    const isStale =
      symbols[left] === '' || right >= symbols.length || symbols[left].length + symbols[right].length !== piece.length;
    if (isStale) continue;
    [symbols[left], symbols[right]] = [piece, ''];
    next[left] = next[right];
    previous[next[right]] = left;
    offer(previous[left]);
    offer(left);
  }
  return symbols.filter((symbol) => symbol !== '');
}

/** A binary heap with the best merge on top. */
class MergeQueue {
  readonly #heap: Merge[] = [];

  push(merge: Merge): void {
    let at = this.#heap.push(merge) - 1;
    while (at > 0 && this.#lift(at)) at = (at - 1) >> 1;
  }

  pop(): Merge | undefined {
    const heap = this.#heap;
    const [best, last] = [heap[0], heap.pop()];
    if (!last || heap.length === 0) return best;
    heap[0] = last;
    for (let child = 1; child < heap.length; child = 2 * child + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1], heap[child])) child++;
      if (!this.#lift(child)) break;
    }
    return best;
  }

  /** Swaps a merge with its parent, if it comes before it. */
  #lift(at: number): boolean {
    const heap = this.#heap;
    const parent = (at - 1) >> 1;
    if (!precedes(heap[at], heap[parent])) return false;
    [heap[at], heap[parent]] = [heap[parent], heap[at]];
    return true;
  }
}

function precedes(a: Merge, b: Merge): boolean {
  return a.score === b.score ? a.left < b.left : a.score > b.score;
}
