import { describeDownload } from '../../core/model/hub-download.ts';
import { downloadVerified } from '../../main/models/resolve.ts';
import { EXIT, runCommand } from '../output.ts';

export function download(model: string): Promise<void> {
  return runCommand({ model }, async (task) => {
    const result = await downloadVerified(model, task);
    return { result, exitCode: EXIT.green, text: () => `${describeDownload(result)}\n${result.path}` };
  });
}
