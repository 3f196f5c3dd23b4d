import { z } from 'zod';
import { count } from '../wording.ts';
import { idSchema } from './entries.ts';
import {
  causePlace,
  causeText,
  confirmedText,
  entriesOf,
  greenFix,
  latest,
  type Investigation,
} from './investigation.ts';
import { shorten } from '../plain-text.ts';

/** The lesson of a closed investigation, found again by its words when a like error shows up. */
export const insightSchema = z.object({
  id: idSchema,
  date: z.iso.date(),
  tags: z.array(z.string()),
  symptom: z.string(),
  cause: z.string(),
  whyHard: z.string(),
  fix: z.string(),
  investigationIds: z.array(idSchema),
});
export type Insight = z.infer<typeof insightSchema>;
export type InsightDraft = Pick<Insight, 'tags' | 'symptom' | 'cause' | 'whyHard' | 'fix'>;

const STOP_WORDS = new Set(
  'the and but for not with was are has had this that from its when than then into error failed fails while can cannot'.split(
    ' ',
  ),
);
const NEAR_DUPLICATE_OVERLAP = 0.5;

/** The words that say something, each once. */
export function keywords(text: string): string[] {
  const words = text.toLowerCase().match(/\p{L}[\p{L}\d]{2,40}/gu) ?? [];
  return [...new Set(words)].filter((word) => !STOP_WORDS.has(word));
}

export function insightText({ tags, symptom, cause, whyHard, fix }: InsightDraft): string {
  return [tags.join(' '), symptom, cause, whyHard, fix].join('\n');
}

export function isNearDuplicate(first: InsightDraft, second: InsightDraft): boolean {
  const [ours, theirs] = [first, second].map(({ symptom, cause }) => keywords(`${symptom} ${cause}`));
  const shared = ours.filter((word) => theirs.includes(word)).length;
  return shared / (ours.length + theirs.length - shared) >= NEAR_DUPLICATE_OVERLAP;
}

/** Keeps the earlier one's ID, and all that either says. */
export function mergeInsights(earlier: Insight, later: Insight): Insight {
  const join = (field: 'symptom' | 'cause' | 'whyHard' | 'fix'): string =>
    [...new Set([...earlier[field].split('\n'), ...later[field].split('\n')])].filter(Boolean).join('\n');
  return {
    id: earlier.id,
    date: later.date,
    tags: [...new Set([...earlier.tags, ...later.tags])],
    symptom: join('symptom'),
    cause: join('cause'),
    whyHard: join('whyHard'),
    fix: join('fix'),
    investigationIds: [...new Set([...earlier.investigationIds, ...later.investigationIds])],
  };
}

export function draftInsight(investigation: Investigation): InsightDraft {
  const refuted = investigation.hypotheses.filter(({ status }) => status === 'refuted').length;
  const failedFixes = entriesOf(investigation, 'fix').filter((fix) => fix.evidence.verdict !== 'green').length;
  const obstacles = [
    investigation.cause.whyUntested ?? '',
    latest(investigation, 'pinned') ? 'It failed only some of the time.' : '',
    refuted + failedFixes > 0
      ? `It took ${count(refuted, 'false lead')} and ${count(failedFixes, 'failed attempt')}.`
      : '',
  ];
  return {
    tags: [...new Set([investigation.category, ...investigation.tags])],
    symptom: investigation.symptom || investigation.title,
    cause: causeText(investigation),
    whyHard: obstacles.filter(Boolean).join(' '),
    fix: greenFix(investigation)?.description ?? confirmedText(investigation, 'fix'),
  };
}

/** `subject`: what the fix does, where the user has put that in other words since. */
export function draftCommitMessage(investigation: Investigation, subject?: string): string {
  const { cause, title, symptom } = investigation;
  const guard = latest(investigation, 'guard');
  const place = cause.file ? ` (${causePlace(cause)})` : '';
  const paragraphs = [
    shorten(subject ?? greenFix(investigation)?.description ?? `Fix ${title}`, 72).replace(/\.$/, ''),
    causeText(investigation) && `Cause${place}: ${causeText(investigation)} ${cause.whyExists ?? ''}`.trim(),
    symptom && `Symptom: ${symptom}`,
    guard && `Guarded by: ${guard.test}`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
