import { z } from 'zod';
import { FaultlineError } from '../errors.ts';
import { list } from '../wording.ts';
import { nearestName, validate } from './validate.ts';

/** Each is the name of the command that has it: `debug` investigates, `verify` gates, `bench` measures. */
export const INTENTS = ['debug', 'verify', 'bench'] as const;
export type Intent = (typeof INTENTS)[number];

const INTENT_ALIASES = new Map<string, Intent>([
  ['investigate', 'debug'],
  ['gate', 'verify'],
  ['measure', 'bench'],
  ['calibrate', 'bench'],
]);

export const DEFAULT_PROFILE = 'profiles/default';

const profileFileSchema = z.strictObject({
  schemaVersion: z.literal(1).optional(),
  description: z.string().optional(),
  extends: z.string().optional(),
  intents: z.array(z.string()).min(1).optional(),
  runtime: z.union([z.record(z.string(), z.unknown()), z.array(z.unknown())]).optional(),
});

export type ProfileFile = z.infer<typeof profileFileSchema>;

/** A named runtime patch. */
export interface Profile {
  id: string;
  description: string;
  /** The profile that is applied first. */
  extends?: string;
  /** Absent: those of the profile that it extends, or all. */
  intents?: Intent[];
  runtime: unknown;
}

/** `mine` and `mine.json` are both `profiles/mine`. */
export function profileId(name: string): string {
  return (name.includes('/') ? name : `profiles/${name}`).replace(/\.jsonc?$/i, '');
}

export function parseProfile(id: string, json: unknown): Profile {
  const file = validate(profileFileSchema, json, { name: `the profile ${id}` });
  const intents = file.intents?.map((name) => parseIntent(name, `the profile ${id}`));
  return { id, description: file.description ?? '', extends: file.extends, intents, runtime: file.runtime ?? {} };
}

export function parseIntent(name: string, where: string): Intent {
  const intent = INTENTS.find((known) => known === name) ?? INTENT_ALIASES.get(name);
  if (intent) return intent;
  const advice = `Did you mean "${nearestName(name, INTENTS)}"? The intents are ${INTENTS.join(', ')}.`;
  throw new FaultlineError('unknown-intent', `Unknown intent "${name}" in ${where}. ${advice}`, { intent: name });
}

/** `chain` is a profile after those that it extends. */
export function intentsOf(chain: readonly Profile[]): readonly Intent[] {
  return chain.findLast((profile) => profile.intents)?.intents ?? INTENTS;
}

export function requireIntent(chain: readonly Profile[], intent: Intent): void {
  const intents = intentsOf(chain);
  if (intents.includes(intent)) return;
  const { id } = chain[chain.length - 1];
  throw new FaultlineError(
    'intent-mismatch',
    `The profile ${id} serves ${list(intents)}, not the intent ${intent}. Run "faultline profiles" to find one that does.`,
    { profile: id, intent, intents },
  );
}

/** A profile in a list. */
export interface ProfileSummary {
  id: string;
  description: string;
  extends: string | null;
  intents: Intent[];
  builtIn: boolean;
  path: string;
  /** Why it cannot be used, where its file is faulty. */
  error?: string;
}
