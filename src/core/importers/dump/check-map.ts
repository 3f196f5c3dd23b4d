// What a diagnosis would refuse in a name map, said of each tensor before anything is run.
import { formatShape } from '../../formats/shape.ts';
import type { Model } from '../../model/model.ts';
import { parseStepName } from '../../trace/boundaries.ts';
import { count, formatSetting } from '../../wording.ts';
import { guessTokenCount, layoutOf, type RowLayout, type RowsArray } from './layout.ts';
import type { Placement } from './name-map.ts';
import type { NameMapProposal, ProposalOptions } from './propose.ts';
import { statedPlacements, type DumpSequence } from './sequences.ts';

/** Null where the array's rows are not those of some of the tokens. */
export function layoutAt(array: RowsArray, placement: Placement, tokenCount: number): RowLayout | null {
  const layout = layoutOf(array, tokenCount);
  return layout && (array.firstRow ?? placement.firstRow ?? 0) + layout.rowCount <= tokenCount ? layout : null;
}

export function describeMisfit({ dtype, shape }: RowsArray, { step }: Placement, tokenCount: number): string {
  return `${dtype} ${formatShape(shape)}, which does not fit ${step} for ${tokenCount} tokens`;
}

/** A tensor that cannot be what the map says is left unplaced, with the reason. */
export async function withMapChecked(
  proposal: NameMapProposal,
  { arrays, tokens, withheld = [] }: DumpSequence,
  { model, nameMap }: ProposalOptions,
): Promise<NameMapProposal> {
  const tokenCount = tokens?.length ?? guessTokenCount(arrays);
  const stated = statedPlacements(arrays, nameMap);
  const problems = new Map<string, string>();
  for (const array of arrays) {
    const placement = stated.get(array.name);
    if (!placement || placement.step === 'tokens' || withheld.includes(array.name)) continue;
    const layout = layoutAt(array, placement, tokenCount);
    const problem = layout
      ? model && (await problemInModel(model, placement.step, layout.width))
      : `it is ${describeMisfit(array, placement, tokenCount)}`;
    if (problem) problems.set(array.name, `The name map is wrong: ${problem}.`);
  }
  return {
    map: Object.fromEntries(Object.entries(proposal.map).filter(([name]) => !problems.has(name))),
    tensors: proposal.tensors.map((tensor) => {
      const reason = problems.get(tensor.name);
      return reason ? { ...tensor, placement: null, isSure: false, reason } : tensor;
    }),
  };
}

async function problemInModel(model: Model, step: string, width: number): Promise<string | null> {
  const { layerCount, stages } = model.spec;
  if ((parseStepName(step)?.layer ?? 0) >= layerCount) {
    return `it is given as ${step}, and ${model.name} has ${count(layerCount, 'layer')}`;
  }
  const wanted = stages.find(({ name }) => name === step)?.width ?? width;
  if (width === wanted) return null;
  if (step === 'logits') {
    // They may have more or less padding than the model.
    const tokenizer = await model.tokenizer().catch(() => null);
    if (width >= Math.min(tokenizer?.size ?? wanted, wanted)) return null;
  }
  return `it is ${formatSetting(width)} wide, and ${step} is ${formatSetting(wanted)} wide in ${model.name}`;
}
