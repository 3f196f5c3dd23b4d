import type { PlainArray } from '../../../formats/plain-array.ts';
import type { Model } from '../../../model/model.ts';
import { createCpuEngine } from '../../../reference/cpu-engine.ts';
import type { Task } from '../../../task.ts';
import { denseRecording, type DenseRecording } from '../../trace.ts';
import { isQueryOrKey, nameProjections, unpair } from '../recordings.ts';
import { layoutOf, readRows } from './layout.ts';
import type { Placement } from './name-map.ts';

export interface Resemblance {
  placement: Placement;
  /** The distance to the model's own values at that step, over their size. */
  error: number;
}

/** One row tells steps apart. By this one RoPE has turned Q and K, and a fault has had little room to spread. */
const COMPARED_ROW = 3;

/** For each array, the model's steps of the same width, the most alike first. */
export async function matchValues(
  arrays: readonly PlainArray[],
  tokens: number[],
  model: Model,
  task: Task,
): Promise<Map<string, Resemblance[]>> {
  const laidOut = arrays.flatMap((array) => {
    const layout = layoutOf(array, tokens.length);
    if (!layout) return [];
    const row = Math.min(COMPARED_ROW, layout.rowCount - 1);
    return [{ array, layout, row, token: layout.rowCount === 1 ? tokens.length - 1 : row }];
  });
  const expected = await runModel(model, tokens, [...new Set(laidOut.map(({ token }) => token))], task);

  const matches = new Map<string, Resemblance[]>();
  for (const { array, layout, row, token } of laidOut) {
    const { width } = layout;
    const found = denseRecording((await readRows(array, layout)).slice(row * width, (row + 1) * width), width);
    const reordered = width % model.spec.headDim === 0 ? unpair(found, model.spec.headDim) : null;
    const resemblances: Resemblance[] = [];
    for (const [step, values] of expected.get(token) ?? []) {
      if (values.width !== width) continue;
      resemblances.push({ placement: { step }, error: relativeDistance(found, values) });
      if (reordered && isQueryOrKey(step)) {
        resemblances.push({ placement: { step, pairing: 'adjacent' }, error: relativeDistance(reordered, values) });
      }
    }
    matches.set(
      array.name,
      resemblances.sort((a, b) => a.error - b.error || 0),
    );
  }
  return matches;
}

/** Every step's row for each of the wanted tokens. */
async function runModel(
  model: Model,
  tokens: number[],
  wanted: number[],
  task: Task,
): Promise<Map<number, Map<string, DenseRecording>>> {
  const rows = new Map(wanted.map((token) => [token, new Map<string, DenseRecording>()]));
  if (wanted.length === 0) return rows;
  await createCpuEngine(model, task).forward(tokens.slice(0, Math.max(...wanted) + 1), 'prefill', {
    wants: () => true,
    record(name, values, width) {
      for (const [token, steps] of rows) {
        steps.set(name, denseRecording(values.slice(token * width, (token + 1) * width), width));
      }
    },
  });
  for (const steps of rows.values()) nameProjections(steps, model.spec);
  return rows;
}

function relativeDistance(found: DenseRecording, expected: DenseRecording): number {
  let distance = 0;
  let size = 0;
  for (let index = 0; index < expected.values.length; index++) {
    distance += (found.values[index] - expected.values[index]) ** 2;
    size += expected.values[index] ** 2;
  }
  const error = Math.sqrt(distance / size);
  return Number.isNaN(error) ? Infinity : error;
}
