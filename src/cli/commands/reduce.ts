import type { ReduceRequest } from '../../core/reduce/request.ts';
import { runReduce } from '../../main/reduce/run-reduce.ts';
import { EXIT, runCommand } from '../output.ts';
import { offeringPython } from '../python-offer.ts';
import { reduceText } from '../text/reduce.ts';

export function reduce(request: ReduceRequest): Promise<void> {
  return runCommand(request, async (task) => {
    const result = await offeringPython(task, () => runReduce(request, task));
    return { result, exitCode: EXIT.green, text: () => reduceText(result) };
  });
}
