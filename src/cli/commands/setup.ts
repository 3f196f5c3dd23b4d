import type { TorchBuild } from '../../core/api/python.ts';
import { oneLine } from '../../core/plain-text.ts';
import { formatBytes } from '../../core/wording.ts';
import { ownPython } from '../../main/python/find-python.ts';
import { pythonOffer } from '../../main/python/offer.ts';
import { setUpPython } from '../../main/python/set-up-python.ts';
import { EXIT, runCommand } from '../output.ts';

export function setupPython({ torch }: { torch: TorchBuild }): Promise<void> {
  return runCommand({ torch }, async (task) => {
    const size = formatBytes(pythonOffer(torch).diskBytes);
    process.stderr.write(`This puts about ${size} in ${oneLine(ownPython().folder)}. Ctrl+C cancels.\n`);
    const result = await setUpPython(torch, task);
    return { result, exitCode: EXIT.green, text: () => `Transformers is ready, in ${result.program}.` };
  });
}
