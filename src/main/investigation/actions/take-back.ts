// Which changed files a green run rests on: the loop is run in a copy of the checkout, with some put back as they were.
import { FaultlineError } from '../../../core/errors.ts';
import type { RunEvidence } from '../../../core/investigation/entries.ts';
import type { Loop } from '../../../core/investigation/loops/loop.ts';
import { advance } from '../../../core/task.ts';
import { snapshotStore } from '../git/snapshots.ts';
import { withWorktree } from '../git/worktree.ts';
import { tryLoop } from '../loops/run-loop.ts';
import { vary } from '../loops/variation.ts';
import { usualRepetition, type ActionContext } from './evidence.ts';

/** A loop, with a run of it before some changes and a green one after them. */
export interface Turn {
  loop: Loop;
  before: RunEvidence;
  after: RunEvidence;
}

type IsGreenWithout = (paths: readonly string[]) => Promise<boolean>;

/** A server or a person does not see the copy. */
const IGNORES_A_COPY: Loop['kind'][] = ['http', 'manual', 'faultline'];

/** Null where a copy cannot tell, as when the loop needs files that git ignores, or must not be repeated. */
export async function withChangesTakenBack<T>(
  { history, investigation, task }: ActionContext,
  { loop, before: { tree }, after }: Turn,
  work: (isGreenWithout: IsGreenWithout) => Promise<T>,
): Promise<T | null> {
  if (!tree || investigation.irreversible || IGNORES_A_COPY.includes(loop.kind)) return null;
  const varied = await vary(loop, after.variation);
  const { runs = 1 } = usualRepetition(investigation);
  const store = snapshotStore(history, investigation.id);
  try {
    return await withWorktree(varied, { store }, async (worktree) => {
      const now = await worktree.snapshot();
      const isGreen: IsGreenWithout = async (paths) => {
        advance(task, { label: 'Checking what the green run rests on' });
        const placed = await worktree.prepare(
          varied,
          now,
          paths.length > 0 ? { commit: tree, files: [...paths] } : undefined,
        );
        for (let run = 0; run < runs; run++) {
          if ((await tryLoop(history, placed, { signal: task.signal })).outcome !== 'green') return false;
        }
        return true;
      };
      let worksInCopy = false;
      return work(async (paths) => {
        const isGreenWithout = await isGreen(paths);
        worksInCopy ||= isGreenWithout || (await isGreen([]));
        if (worksInCopy) return isGreenWithout;
        throw new FaultlineError('fails-in-copy', 'The loop fails in a copy of the checkout.');
      });
    });
  } catch (error) {
    task.signal?.throwIfAborted();
    if (error instanceof FaultlineError) return null;
    throw error;
  }
}

export function isGreenWithout(context: ActionContext, turn: Turn, paths: readonly string[]): Promise<boolean | null> {
  return withChangesTakenBack(context, turn, (isGreen) => isGreen(paths));
}
