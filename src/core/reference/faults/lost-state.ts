import type { StageContext, WeightedStage } from '../operation.ts';
import { operationOf } from '../operations/index.ts';

/** The prompt's rows run as they should. Each later row runs as if it began the sequence. */
export async function runWithoutState(
  stage: WeightedStage,
  inputs: Float32Array[],
  context: StageContext,
): Promise<Float32Array> {
  const { tokens, firstToken, firstDecoded = firstToken > 0 ? firstToken : tokens.length } = context;
  const output = new Float32Array(tokens.length * stage.width);
  async function runRows(first: number, end: number, memory?: StageContext['memory']): Promise<void> {
    const rows = inputs.map((input) =>
      input.subarray((first * input.length) / tokens.length, (end * input.length) / tokens.length),
    );
    const part = { ...context, tokens: tokens.slice(first, end), firstToken: firstToken + first, memory };
    output.set(await operationOf(stage).run(stage, rows, part), first * stage.width);
  }
  const promptRows = Math.min(Math.max(firstDecoded - firstToken, 0), tokens.length);
  if (promptRows > 0) await runRows(0, promptRows, context.memory);
  for (let row = promptRows; row < tokens.length; row++) await runRows(row, row + 1);
  return output;
}
