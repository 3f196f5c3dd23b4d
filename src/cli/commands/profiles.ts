import { listProfiles } from '../../main/config/profiles.ts';
import { EXIT, runCommand } from '../output.ts';
import { profileText } from '../text/profiles.ts';

export function profiles(): Promise<void> {
  return runCommand({}, async () => {
    const found = await listProfiles();
    return { result: { profiles: found }, exitCode: EXIT.green, text: () => found.map(profileText).join('\n') };
  });
}
