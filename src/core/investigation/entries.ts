import { z } from 'zod';
import { ledgerRowSchema } from '../ledger/ledger.ts';
import { FLAKE_KINDS, PIN_EFFECTS, type FlakeKind, type PinEffect } from './loops/failure-rate.ts';
import { loopSchema, variationSchema } from './loops/loop.ts';
import { tracebackSchema } from './tools/traceback.ts';

// The stored form of an investigation. Bundles bring it from elsewhere, so it has a schema. Only add to it.

const PHASES = ['triage', 'loop', 'minimise', 'hypothesise', 'probe', 'fix', 'guard', 'close'] as const;
export type InvestigationPhase = (typeof PHASES)[number];
/** In characters, for a title that is taken from a failure. */
export const TITLE_LENGTH = 100;

export const CATEGORIES = ['data', 'logic', 'state', 'environment', 'integration'] as const;
export type Category = (typeof CATEGORIES)[number];
export const SEVERITIES = ['critical', 'high', 'medium', 'low'] as const;

export const idSchema = z.string().regex(/^[\da-f]{12}$/);
const gitHash = z.string().regex(/^[\da-f]{40,64}$/);
const text = z.string();
const count = z.int().nonnegative();

const triageSchema = z.object({
  title: text.min(1),
  symptom: text,
  folder: text.min(1),
  category: z.enum(CATEGORIES),
  severity: z.enum(SEVERITIES),
  /** Its commands have side effects that cannot be undone, so they are never repeated unasked. */
  irreversible: z.boolean(),
  tags: z.array(text),
});
export type Triage = z.infer<typeof triageSchema>;

const gitStateSchema = z.object({
  root: text,
  branch: text,
  head: gitHash.nullable(),
  status: text,
  diff: text,
  commits: z.array(z.object({ hash: gitHash, date: text, subject: text })),
});
export type GitState = z.infer<typeof gitStateSchema>;

/** What the gates need to know of a run. The run itself is in the history. */
const evidenceSchema = z.object({
  runId: idSchema,
  verdict: z.enum(['green', 'red', 'flaky']),
  runs: z.int().positive(),
  failures: count,
  /** Whether it failed in a way that is tied to the stated symptom. */
  onSymptom: z.boolean(),
  /** The source that it ran on, as a git tree. Null outside a repository. */
  tree: gitHash.nullable(),
  /** Everything else that could change its verdict, by name. */
  variables: z.record(text, text),
  /** The files that the run itself wrote. A change in one is neither a cause nor a fix. */
  written: z.array(text).optional(),
  variation: variationSchema.optional(),
  /** The diagnosis or check that a Faultline loop ran. */
  modelRunId: idSchema.optional(),
});
export type RunEvidence = z.infer<typeof evidenceSchema>;

const hypothesisSchema = z.object({
  statement: text.trim().min(1),
  /** What would prove it wrong. */
  prediction: text.trim().min(1),
  /** A change that turns the loop green if it is right. */
  probe: variationSchema.optional(),
  fix: text.optional(),
});
export type HypothesisDraft = z.infer<typeof hypothesisSchema>;

const causeSchema = z
  .object({
    file: text,
    line: z.int().positive(),
    whyFails: text,
    whyExists: text,
    whyUntested: text,
    workaround: text,
  })
  .partial();
export type CauseRecord = z.infer<typeof causeSchema>;

function fact<const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> {
  return z.object({ type: z.literal(type), ...shape }) as z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape>;
}

export const factSchema = z.discriminatedUnion('type', [
  fact('opened', { triage: triageSchema, git: gitStateSchema.nullable() }),
  fact('triaged', { triage: triageSchema.partial() }),
  fact('note', { text }),
  fact('attached', { runId: idSchema, title: text }),
  fact('loop', { loop: loopSchema }),
  fact('no-loop', { tried: text, needed: text }),
  /** The user says that the last failure is the bug. */
  fact('accepted', { pattern: text.optional(), failingTest: text.optional() }),
  fact('ran', { evidence: evidenceSchema, changed: z.array(text), hypothesis: z.int().positive().optional() }),
  fact('flake', {
    alone: evidenceSchema,
    inSuite: evidenceSchema.nullable(),
    kind: z.enum(Object.keys(FLAKE_KINDS) as FlakeKind[]),
    parallel: z.int().positive(),
    load: z.boolean(),
  }),
  fact('pinned', { variable: text, evidence: evidenceSchema, effect: z.enum(Object.keys(PIN_EFFECTS) as PinEffect[]) }),
  fact('minimised', {
    input: text,
    unit: text,
    before: count,
    kept: z.array(text),
    text,
    trials: count,
    loop: loopSchema,
    evidence: evidenceSchema,
  }),
  /** It replaces the last search over the same things. */
  fact('bisected', { runId: idSchema, summary: text, over: z.enum(['commits', 'keys']).optional() }),
  /** One that a run has just confirmed goes before those that are still open. */
  fact('hypothesis', { ...hypothesisSchema.shape, confirmedBy: idSchema.optional() }),
  /** Hypotheses are numbered from 1, in the order in which they were added. */
  fact('ranked', { hypothesis: z.int().positive(), rank: z.int().positive() }),
  fact('judged', { hypothesis: z.int().positive(), status: z.enum(['confirmed', 'refuted']), runId: idSchema }),
  fact('fix', {
    description: text,
    evidence: evidenceSchema,
    /** The last red run before it. */
    baseline: evidenceSchema.nullable(),
    files: z.array(text),
    diff: text,
    /** Why it does not count; null where it turned the loop green alone. */
    shortfall: text.nullable(),
    /** The loop is green through a change to its tests, or may be. */
    restsOnTests: z.boolean().optional(),
  }),
  fact('rethought', { answer: text }),
  fact('cause', causeSchema.shape),
  fact('guard', {
    test: text,
    withoutFix: evidenceSchema,
    withFix: evidenceSchema,
    method: text,
    /** What the test said without the fix, where that is not the bug. */
    otherFailure: text.optional(),
  }),
  fact('no-guard', { reason: text }),
  fact('closing', {
    original: evidenceSchema.nullable(),
    suite: z.object({ command: text, evidence: evidenceSchema }).nullable(),
    /** Each as `file:line`. */
    tagsLeft: z.array(text),
    /** False where the folder was too large to search whole. */
    searchedAll: z.boolean(),
    commitMessage: text,
    /** Why the original loop's green does not show that the bug is gone. */
    unproven: text.optional(),
  }),
  fact('insight', { insightId: idSchema, merged: z.boolean() }),
  fact('passed-over', { phase: z.enum(PHASES), reason: text }),
  fact('traceback', { traceback: tracebackSchema }),
  fact('ledger', { ledger: text, row: ledgerRowSchema }),
  fact('shapes', { text }),
  fact('rolled-back', { to: gitHash, savedAs: text }),
  fact('restored', { savedAs: text }),
  fact('imported', {}),
]);

export const entrySchema = z.intersection(z.object({ id: idSchema, at: z.iso.datetime() }), factSchema);

export type Fact = z.infer<typeof factSchema>;
export type Entry = Fact & { id: string; at: string };
export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;
