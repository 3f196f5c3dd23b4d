// Which operations a reproducer has to hold, and how much of their tensors the mistake needs to show.
import { samePhasedStage, phasedStage, stagesBehind } from '../diagnosis/judging/phased-stage.ts';
import { leaves } from '../formats/json.ts';
import type { ModelPatch } from '../model/patch/schema.ts';
import type { Reference } from '../reference/reference.ts';
import type { Stage } from '../reference/stages.ts';

/** The stages from the last recordings to `name`. Where a cause is known: from the first that it changes. */
export function suspectsBehind(
  reference: Reference,
  patched: Reference | null,
  name: string,
  isRecorded: (name: string) => boolean,
): Stage[] {
  const span = stagesBehind(reference, name, isRecorded);
  if (!patched) return span;
  const affected = new Set<string>();
  for (const stage of span) {
    const isChanged = !samePhasedStage(phasedStage(reference, stage.name), phasedStage(patched, stage.name));
    if (isChanged || stage.inputs.some((input) => affected.has(input))) affected.add(stage.name);
  }
  return affected.size > 0 ? span.filter((stage) => affected.has(stage.name)) : span;
}

/** By what a mistake depends on: the keys of a patch that make it so. */
const KEYS = {
  earlierTokens: ['tokens', 'alongTokens', 'positions', 'decode'],
  laterTokens: ['causal', 'lookahead', 'scoresInF16'],
  columns: ['columns', 'regroup', 'within', 'kvMapping', 'zeroRows', 'set', 'resplit', 'misread', 'logitFill'],
};

export interface MistakeReach {
  /** `own`: one token's row is enough. `earlier`: so are those up to it. */
  tokens: 'own' | 'earlier' | 'all';
  /** Whether a kernel that is given fewer heads or rows might not make the mistake. */
  needsAllColumns: boolean;
}

/** A mistake that has no cause keeps the tokens before it, as it may lie in a chunk or a cache. */
export function reachOf(patch: ModelPatch | undefined): MistakeReach {
  if (!patch) return { tokens: 'earlier', needsAllColumns: false };
  const found = leaves(patch);
  const has = (names: string[], among = found): boolean =>
    among.some(({ keys }) => keys.some((key) => names.includes(key)));
  const edits = found.filter(({ keys }) => keys.includes('stages'));
  const movesRows = edits.some(({ keys, value }) => Array.isArray(value) && keys.at(-1) === 'tokens');
  const mixesAxes = edits.some(({ keys }) => keys.includes('transpose'));
  const withoutLater = has(KEYS.earlierTokens) ? 'earlier' : 'own';
  const needsLater = movesRows || mixesAxes || has(KEYS.laterTokens);
  // A product reads all of its input for any row, and RoPE stays within a head.
  const ofOutputs = found.filter(({ keys }) => !keys.some((key) => key === 'reads' || key.endsWith('_post_rope')));
  return {
    tokens: needsLater ? 'all' : withoutLater,
    needsAllColumns: has([...KEYS.columns, 'transpose', 'inPlace'], ofOutputs),
  };
}
