import { readWhole } from '../../model/weight.ts';
import { LOOP_STEP, type CpuOperation, type StageContext, type WeightedStage } from '../operation.ts';
import { attendFast } from './fast-attention.ts';
import type { AttentionInputs } from './plain-attention.ts';

export const attention: CpuOperation<'attention'> = {
  roundings: 1,
  cost: ({ width }, rows) => LOOP_STEP * rows * rows * width,
  run: async (stage, inputs, context) =>
    attendFast(await attentionInputs(stage, inputs, context), stage.settings, stage.settings),
};

/** The queries, with the keys and values of the whole sequence so far. */
export async function attentionInputs(
  stage: WeightedStage<'attention'>,
  [q, ...fresh]: Float32Array[],
  { memory, firstToken, firstDecoded, disturb }: StageContext,
): Promise<AttentionInputs> {
  const rowCount = q.length / (stage.settings.numHeads * stage.settings.headDim);
  // They are kept under their own stages' names, so that layers which share them hold one copy.
  const [k, v] = fresh.map((rows, index) => {
    if (!memory) return rows;
    const name = stage.inputs[index + 1];
    const earlierLength = (firstToken * rows.length) / rowCount;
    const all = new Float32Array(earlierLength + rows.length);
    all.set(memory.get(name)?.subarray(0, earlierLength) ?? []);
    all.set(rows, earlierLength);
    memory.set(name, all);
    return all;
  });
  const [sinks] = await Promise.all(stage.weights.map(readWhole));
  return { q, k, v, sinks, firstDecoded, disturb };
}
