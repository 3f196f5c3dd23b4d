import { runCapture } from '../../main/diagnosis/run-capture.ts';
import type { CaptureOptions } from '../options.ts';
import { EXIT, runCommand } from '../output.ts';
import { offeringPython } from '../python-offer.ts';
import { readJsonFlag } from '../read-json.ts';

export function capture(model: string, extra: string[], options: CaptureOptions): Promise<void> {
  const request = { model, ...options, arguments: extra };
  return runCommand(request, async (task) => {
    const runtimeConfig = await readJsonFlag(options.runtimeConfig);
    const result = await offeringPython(task, () => runCapture({ ...request, runtimeConfig }, task));
    const { path, tensors, tokens, runtime, notes } = result;
    const wrote = `Wrote ${path}: ${tensors} tensors over ${tokens?.length ?? 'unknown'} tokens, from ${runtime}.`;
    return { result, exitCode: EXIT.green, text: () => [wrote, ...notes].join('\n') };
  });
}
