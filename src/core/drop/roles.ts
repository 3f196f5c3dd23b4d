// What each dropped thing is for. These are first guesses, which the user sees and can change.
import type { DiagnosisRequest } from '../diagnosis/result.ts';
import { isCheckable, type Dropped, type DroppedKind } from './dropped.ts';

export const ROLE_TITLES = {
  candidate: 'Candidate',
  reference: 'Reference',
  model: 'Weights that it loaded',
  control: 'Control',
  nameMap: 'Name map',
  check: 'Only check its files',
  unused: 'Not used',
} as const;

export type Role = keyof typeof ROLE_TITLES;

export const POSSIBLE_ROLES: Record<DroppedKind, readonly Role[]> = {
  model: ['candidate', 'reference', 'model', 'control', 'check', 'unused'],
  trace: ['candidate', 'reference', 'control', 'unused'],
  shards: ['check', 'unused'],
  'shard-list': ['check', 'unused'],
  'name-map': ['nameMap', 'unused'],
  other: ['unused'],
};

/** Where content does not tell two things apart, a name may. */
const TRUSTED_NAME = /(^|[^a-z])(ref(erence)?|source|good|golden|expected|b?fp?(16|32))($|[^a-z])/i;

/** One role for each thing, in their order. */
export function guessRoles(things: readonly Dropped[]): Role[] {
  const leastTrustedFirst = things.toSorted(byTrust);
  const models = leastTrustedFirst.filter(({ kind }) => kind === 'model');
  const traces = leastTrustedFirst.filter(({ kind }) => kind === 'trace');
  const roles = new Map<Dropped | undefined, Role>();

  // A lone trace of Transformers is what a model is held against.
  const isTraceOnTrial = traces.length > 1 || (traces.length === 1 && !(traces[0].isOriginal && models.length > 0));
  roles.set(isTraceOnTrial ? traces.shift() : models.shift(), 'candidate');
  const isTraceTrusted = traces.at(-1)?.isOriginal || models.length === 0;
  roles.set(isTraceTrusted ? traces.pop() : models.pop(), 'reference');
  if (isTraceOnTrial) roles.set(models.shift(), 'model');
  roles.set([...traces, ...models].find(mayBeControl), 'control');
  const nameMap = things.find(({ kind }) => kind === 'name-map');
  if (isTraceOnTrial) roles.set(nameMap, 'nameMap');
  return things.map((thing) => roles.get(thing) ?? spareRole(thing));
}

function byTrust(one: Dropped, other: Dropped): number {
  return (
    Number(one.isOriginal) - Number(other.isOriginal) ||
    Math.round(one.bits ?? 0) - Math.round(other.bits ?? 0) ||
    Number(TRUSTED_NAME.test(one.name)) - Number(TRUSTED_NAME.test(other.name))
  );
}

/** A control is unquantized, and comes from the candidate's own converter and runtime. */
function mayBeControl({ kind, name, isOriginal, bits = 0 }: Dropped): boolean {
  return !isOriginal && (kind === 'model' ? bits >= 16 : TRUSTED_NAME.test(name));
}

function spareRole(thing: Dropped): Role {
  return isCheckable(thing) ? 'check' : 'unused';
}

/** Gives one thing a role. A diagnosis has one of each, so whatever had that role takes this one's old role if it can. */
export function withRole(things: readonly Dropped[], roles: readonly Role[], changed: number, role: Role): Role[] {
  const isShared = role === 'check' || role === 'unused';
  return roles.map((current, index) => {
    if (index === changed) return role;
    if (isShared || current !== role) return current;
    return POSSIBLE_ROLES[things[index].kind].includes(roles[changed]) ? roles[changed] : spareRole(things[index]);
  });
}

export function requestFor(things: readonly Dropped[], roles: readonly Role[]): Partial<DiagnosisRequest> {
  const holder = (role: Role): Dropped | undefined => things[roles.indexOf(role)];
  return {
    candidate: holder('candidate')?.path,
    reference: holder('reference')?.path,
    model: holder('model')?.path,
    control: holder('control')?.path,
    nameMap: holder('nameMap')?.nameMap,
  };
}
