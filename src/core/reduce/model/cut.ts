// What a cut-down model keeps, whatever its format.
import { integers } from '../../compute/arrays.ts';
import { joinSources, sliceSource, type ByteSource } from '../../formats/byte-source.ts';
import type { Tokenizer } from '../../model/model.ts';

export interface Cut {
  /** Ascending. They are numbered anew from 0, and so are the tokens. */
  layers: number[];
  tokens: number[];
  /** The original's. */
  layerCount: number;
}

export interface RawTensor {
  name: string;
  dtype: string;
  shape: number[];
  bytes: ByteSource;
}

/** Byte-level vocabularies spell each byte as one character up to U+0143, and others as <0x0A>. */
const BYTE_PIECE = /^(?:[\0-\u0143]|<0x[\dA-F]{2}>)$/i;

/**
 * The markers, the bytes, and every piece of the tokens that were run. A merge only ever makes a part of the token that
 * it ends in, so the prompt is still cut into the same pieces.
 */
export function tokensToKeep(tokenizer: Tokenizer, used: readonly number[]): number[] {
  const parts = new Set<string>();
  for (const piece of used.map((id) => tokenizer.piece(id) ?? '')) {
    for (let first = 0; first < piece.length; first++) {
      for (let end = first + 1; end <= piece.length; end++) parts.add(piece.slice(first, end));
    }
  }
  const named = new Set([...used, tokenizer.bosId, tokenizer.eosId, ...tokenizer.specialIds]);
  return integers(0, tokenizer.size - 1).filter((id) => {
    const piece = tokenizer.piece(id);
    return piece !== undefined && (named.has(id) || parts.has(piece) || BYTE_PIECE.test(piece));
  });
}

/** The sets of layers to try, the fewest first. A layer's kind may depend on its number, so the last keeps that. */
export function layerChoices(wrongLayer: number | null, layerCount: number): number[][] {
  const layer = wrongLayer ?? 0;
  const choices = [
    [layer],
    ...(layer > 1 ? [[layer - 1, layer]] : []),
    integers(0, layer),
    integers(0, layerCount - 1),
  ];
  return choices.filter((layers, index) => index === 0 || layers.length > choices[index - 1].length);
}

/** `layerNumber` matches the number alone, in the name of a layer's tensor. */
export function cutTensors(tensors: RawTensor[], cut: Cut, layerNumber: RegExp, vocabSize: number): RawTensor[] {
  return tensors.flatMap((tensor) => {
    const { name, shape, bytes } = tensor;
    const layer = layerNumber.exec(name)?.[0];
    if (layer !== undefined) {
      const index = cut.layers.indexOf(Number(layer));
      return index < 0 ? [] : [{ ...tensor, name: name.replace(layerNumber, String(index)) }];
    }
    const isOverVocabulary = shape[0] === vocabSize && /emb|wte|lm_head|^output\.(weight|bias)/.test(name);
    if (!isOverVocabulary || /pos/.test(name)) return [tensor];
    const rowBytes = bytes.size / vocabSize;
    const rows = cut.tokens.map((id) => sliceSource(bytes, id * rowBytes, rowBytes));
    return [{ ...tensor, shape: shape.with(0, rows.length), bytes: joinSources(name, rows) }];
  });
}

/** The merges whose two parts and result are all among `pieces`. */
export function keptMerges<Merge extends string | string[]>(merges: Merge[], pieces: ReadonlySet<string>): Merge[] {
  return merges.filter((merge) => {
    const parts: string[] = typeof merge === 'string' ? merge.split(' ') : merge;
    return [...parts, parts.join('')].every((piece) => pieces.has(piece));
  });
}
