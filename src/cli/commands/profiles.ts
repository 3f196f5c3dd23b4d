import type { ProfileSummary } from '../../core/config/profile.ts';
import { listProfiles } from '../../main/config/profiles.ts';
import { EXIT, runCommand } from '../output.ts';

export function runProfilesCommand(): Promise<void> {
  return runCommand({}, async () => {
    const profiles = await listProfiles();
    return { result: { profiles }, exitCode: EXIT.green, text: () => profiles.map(describeProfile).join('\n') };
  });
}

function describeProfile({ id, intents, description, builtIn, path, error }: ProfileSummary): string {
  const heading = `${id} (${error ? 'unusable' : intents.join(', ')})`;
  return [heading, error ?? description, builtIn ? '' : path].filter(Boolean).join('\n  ');
}
