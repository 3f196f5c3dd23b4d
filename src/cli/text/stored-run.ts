import { facts, headed, text } from '../../core/document/document.ts';
import { checkOf, diagnosisOf } from '../../core/history/run-contents.ts';
import { describeFileState, type FileState } from '../../core/history/run-files.ts';
import type { Run } from '../../core/history/run.ts';
import { outcomeBlocks, runBlocks } from '../../core/investigation/report/blocks.ts';
import { checkText } from './artifacts.ts';
import { blocksText } from './blocks.ts';
import { diagnosisText } from './diagnosis.ts';

/** As many as a loop prints. */
const OUTPUT_LINES = 60;

/** `traces` are paths, by role. */
export function storedRunText(run: Run & FileState, traces: Record<string, string>, verbose: boolean): string {
  const heading = blocksText(text(run.title), text(describeFileState(run)));
  const verdict = verdictText(run, verbose);
  const parts = verbose
    ? [verdict, blocksText(runBlocks(run), headed('Traces', facts(traces)))]
    : [
        verdict || blocksText(outcomeBlocks(run, OUTPUT_LINES)),
        `Started ${run.startedAt}. Add --verbose for its evidence, ledgers, request, environment and traces.`,
      ];
  return [heading, ...parts].filter(Boolean).join('\n\n');
}

/** As its command printed it. Empty for a run that is neither a check nor a diagnosis. */
function verdictText(run: Run, verbose: boolean): string {
  const [check, diagnosis] = [checkOf(run), diagnosisOf(run)];
  if (check) return checkText({ warnings: [], ...check, runId: undefined }, { verbose });
  return diagnosis ? diagnosisText({ ...diagnosis, runId: undefined }, { verbose }) : '';
}
