import { faultlineVersion } from '../../main/history/environment.ts';
import { EXIT, runCommand } from '../output.ts';

export function version(): Promise<void> {
  return runCommand({}, async () => {
    const result = { version: faultlineVersion() };
    return { result, exitCode: EXIT.green, text: () => result.version };
  });
}
