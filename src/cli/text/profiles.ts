import type { ProfileSummary } from '../../core/config/profile.ts';

export function profileText({ id, intents, description, builtIn, path, error }: ProfileSummary): string {
  const heading = `${id} (${error ? 'unusable' : intents.join(', ')})`;
  return [heading, error ?? description, builtIn ? '' : path].filter(Boolean).join('\n  ');
}
