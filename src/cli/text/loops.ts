import type { Recorded } from '../../core/history/run.ts';
import type { LoopResult } from '../../core/investigation/loops/loop-result.ts';
import { loopResultBlocks } from '../../core/investigation/report/blocks.ts';
import { code, headed, text } from '../../core/document/document.ts';
import { excerpt } from '../../core/plain-text.ts';
import { count } from '../../core/wording.ts';
import type { Minimised } from '../../main/investigation/minimise.ts';
import { blocksText } from './blocks.ts';
import { warningLines } from './layout.ts';

export function loopText(
  run: Recorded<LoopResult>,
  { withOutput, isAttached }: { withOutput: boolean; isAttached: boolean },
): string {
  const isOffSymptom = run.rating.matchesSymptom === false;
  const next = run.failures > 0 && !isAttached ? ` Next: faultline investigate open --run ${run.runId}` : '';
  return blocksText(
    code(withOutput && excerpt(run.output, 60)),
    headed('Failing input', code(run.failingInput)),
    loopResultBlocks(run),
    text(isOffSymptom && 'It fails, but not with the symptom: this may be another bug, or a broken loop.'),
    text(run.runId && `Saved as run ${run.runId}.${next}`),
    warningLines(run.warnings).flatMap(text),
  );
}

export function bisectText({ summary, runId, warnings }: Recorded<{ summary: string }>): string {
  return [summary, ...(runId ? [`Saved as run ${runId}.`] : []), ...warningLines(warnings)].join('\n');
}

export function minimisedText({
  input,
  before,
  unit,
  kept,
  trials,
  text: left,
  warnings,
}: Recorded<Minimised>): string {
  const heading = `Cut ${input} from ${before} ${unit} to ${kept.length}, in ${count(trials, 'trial')}:`;
  return [heading, left.trimEnd(), ...warningLines(warnings)].join('\n');
}
