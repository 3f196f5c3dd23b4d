import { setFlagsFromString } from 'node:v8';
import { recordCheck } from '../../main/integrity/record-check.ts';
import { exporting } from '../exporting.ts';
import type { CheckOptions } from '../options.ts';
import { EXIT, runCommand } from '../output.ts';
import { checkText } from '../text/artifacts.ts';

const EXIT_CODES = { intact: EXIT.green, damaged: EXIT.red, inconclusive: EXIT.noAnswer };

/** Left alone, V8 lets garbage grow to several times what is live, which for 100,000 tensors is 400 MB more. */
const SMALL_HEAP = ['--heap-growing-percent=10', '--optimize-for-size', '--no-allocation-site-pretenuring'];

export function check(
  path: string,
  moreShards: string[],
  { against, adapter, report, ...shown }: CheckOptions,
): Promise<void> {
  for (const flag of SMALL_HEAP) setFlagsFromString(flag);
  const request = { path, against, adapter, report, ...(moreShards.length > 0 && { moreShards }) };
  return runCommand(request, (task) =>
    exporting(shown, { kind: 'check', request }, task, async () => {
      const result = await recordCheck(request, task);
      return { result, exitCode: EXIT_CODES[result.verdict], text: () => checkText(result, shown) };
    }),
  );
}
