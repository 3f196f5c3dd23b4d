import { loopResultBlocks } from '../../core/investigation/report/blocks.ts';
import { code, headed, text } from '../../core/investigation/report/document.ts';
import { excerpt } from '../../core/plain-text.ts';
import { count } from '../../core/wording.ts';
import type { LoopRun } from '../../main/investigation/loops/run-loop.ts';
import type { Minimised } from '../../main/investigation/minimise.ts';
import { blocksText } from './blocks.ts';

export function loopText(
  run: LoopRun,
  { withOutput, isAttached }: { withOutput: boolean; isAttached: boolean },
): string {
  const isOffSymptom = run.rating.matchesSymptom === false;
  const next = run.failures > 0 && !isAttached ? ` Next: faultline investigate open --run ${run.runId}` : '';
  return blocksText(
    code(withOutput && excerpt(run.output, 60)),
    headed('Failing input', code(run.failingInput)),
    loopResultBlocks(run),
    text(isOffSymptom && 'It fails, but not with the symptom: this may be another bug, or a broken loop.'),
    text(`Saved as run ${run.runId}.${next}`),
  );
}

export function minimisedText({ input, before, unit, kept, trials, text: left }: Minimised): string {
  return `Cut ${input} from ${before} ${unit} to ${kept.length}, in ${count(trials, 'trial')}:\n${left.trimEnd()}`;
}
