import { recordCheck } from '../../main/integrity/record-check.ts';
import type { CheckOptions } from '../options.ts';
import { EXIT, runCommand } from '../output.ts';
import { checkText } from '../text/artifacts.ts';

const EXIT_CODES = { intact: EXIT.green, damaged: EXIT.red, inconclusive: EXIT.noAnswer };

export function check(path: string, moreShards: string[], { against, adapter, report }: CheckOptions): Promise<void> {
  const request = { path, against, adapter, report, ...(moreShards.length > 0 && { moreShards }) };
  return runCommand(request, async (task) => {
    const result = await recordCheck(request, task);
    return { result, exitCode: EXIT_CODES[result.verdict], text: () => checkText(result) };
  });
}
