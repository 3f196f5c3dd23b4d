// A proposal for the name map editor, with the sizes by which it checks what the user types.
import type { Model } from '../../model/model.ts';
import { tryTokenizer } from '../../model/tokenizer/try-tokenizer.ts';
import type { MapLimits, SizedTensor } from './check-map.ts';
import { guessTokenCount, layoutOf, type RowsArray } from './layout.ts';
import type { NameMapProposal, ProposedTensor } from './propose.ts';
import type { DumpSequence } from './sequences.ts';

export interface SizedProposal extends NameMapProposal {
  tensors: (ProposedTensor & SizedTensor)[];
  limits: MapLimits;
}

export function sizeOf(array: RowsArray, tokenCount: number): SizedTensor {
  const { dtype, shape, firstRow } = array;
  const layout = layoutOf(array, tokenCount);
  return { dtype, shape, rows: layout && { rowCount: layout.rowCount, width: layout.width, firstRow } };
}

export async function withSizes(
  { map, tensors }: NameMapProposal,
  { arrays, tokens, withheld = [] }: DumpSequence,
  model: Model | undefined,
): Promise<SizedProposal> {
  const tokenCount = tokens?.length ?? guessTokenCount(arrays);
  const told = arrays.filter(({ name }) => !withheld.includes(name));
  const sizes = new Map(told.map((array) => [array.name, sizeOf(array, tokenCount)]));
  return {
    map,
    tensors: tensors.map((tensor) => ({ ...tensor, ...sizes.get(tensor.name) })),
    limits: { tokenCount, model: model && (await limitsOf(model)) },
  };
}

async function limitsOf(model: Model): Promise<MapLimits['model']> {
  const { layerCount, stages, vocabSize } = model.spec;
  const { tokenizer } = await tryTokenizer(model);
  return {
    name: model.name,
    layerCount,
    widths: Object.fromEntries(stages.filter(({ step }) => step).map(({ name, width }) => [name, width])),
    fewestLogits: Math.min(tokenizer?.size ?? vocabSize, vocabSize),
  };
}
