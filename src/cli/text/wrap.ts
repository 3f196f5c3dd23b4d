import { Help } from 'commander';
import { filledPoints, type Points } from '../../core/diagnosis/report/brief.ts';
import { oneLine } from '../../core/plain-text.ts';

const WIDEST_LINE = 120;
const LABEL_WIDTH = 15;

/** A sentence after `lead`, broken between words to fit the terminal. Only `lead` stands at the margin. */
export function hanging(lead: string, sentence: string): string[] {
  const width = Math.min(process.stdout.columns || WIDEST_LINE, WIDEST_LINE);
  const lines = new Help().boxWrap(oneLine(sentence), width - lead.length).split('\n');
  return lines.map((line, index) => (index === 0 ? lead : '').padEnd(lead.length) + line);
}

export function pointLines(points: Points): string[] {
  return filledPoints(points).flatMap(([label, sentences]) =>
    sentences.flatMap((sentence, index) => hanging((index === 0 ? label : '').padEnd(LABEL_WIDTH), sentence)),
  );
}

/** For a table, a patch or a command, whose lines must stay whole. */
export function labelled(label: string, ...lines: string[]): string[] {
  return lines.map((line, index) => (index === 0 ? label : '').padEnd(LABEL_WIDTH) + line);
}

export function savedLines(runId: string | undefined, verbose: boolean): string[] {
  if (!runId) return [];
  return labelled(
    'Saved as',
    `run ${runId}${verbose ? '' : `. For more, add --verbose, or run: faultline history show ${runId} --verbose`}`,
  );
}
