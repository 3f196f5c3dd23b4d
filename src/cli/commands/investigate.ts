import { existsSync } from 'node:fs';
import { extname } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { outputOf } from '../../core/history/run-contents.ts';
import { formatBytes } from '../../core/wording.ts';
import type { Action } from '../../core/investigation/actions.ts';
import type { CauseRecord, Entry } from '../../core/investigation/entries.ts';
import { gatesOf, phaseOf } from '../../core/investigation/gates.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import { nextStep } from '../../core/investigation/next-step.ts';
import {
  code,
  headed,
  list as bullets,
  REPORT_FORMATS,
  text,
  type ReportFormat,
} from '../../core/investigation/report/document.ts';
import { timelineItem } from '../../core/investigation/timeline.ts';
import { excerpt } from '../../core/investigation/tools/plain-text.ts';
import { openHistory } from '../../main/history/history.ts';
import { previewRollback } from '../../main/investigation/git/rollback.ts';
import { pathWithin } from '../../main/investigation/path-within.ts';
import { openInvestigation } from '../../main/investigation/open.ts';
import { overviewOf } from '../../main/investigation/overview.ts';
import { performAction } from '../../main/investigation/perform.ts';
import { importBundle } from '../../main/investigation/reports/bundle.ts';
import { exportReport, previewReport } from '../../main/investigation/reports/export-report.ts';
import { listInvestigations, loadInvestigation, removeInvestigation } from '../../main/investigation/store.ts';
import type { LoopOptions, RepetitionOptions, VariationOptions } from '../arguments/loop-options.ts';
import { EXIT, type Outcome } from '../output.ts';
import { blocksText, columns } from '../text/blocks.ts';
import { addedText, overviewText } from '../text/investigation.ts';
import { runLoopCommand, showsOutputLive } from '../loop-task.ts';
import * as read from '../read-options.ts';

export type { read };

type Texts =
  | 'investigation'
  | 'run'
  | 'pattern'
  | 'suite'
  | 'by'
  | 'prediction'
  | 'whyHard'
  | 'origin'
  | 'transformation'
  | 'consumer'
  | 'out';

/** Those of every subcommand. */
export type Options = LoopOptions &
  RepetitionOptions &
  VariationOptions &
  read.RangeOptions &
  read.TriageOptions &
  CauseRecord &
  Partial<
    Record<Texts, string> &
      Record<'allowRepeats' | 'skipSuite' | 'yes', boolean> & { fixFile: string[]; format: ReportFormat }
  >;

function chosen({ investigation = process.env.FAULTLINE_INVESTIGATION }: Options): Investigation {
  const history = openHistory();
  if (investigation) return loadInvestigation(history, investigation);
  for (const { id } of listInvestigations(history)) {
    const candidate = loadInvestigation(history, id);
    // An imported one is never picked by itself: its commands are someone else's.
    if (candidate.entries.some(({ type }) => type === 'imported')) continue;
    if (existsSync(candidate.folder) && pathWithin(candidate.folder, process.cwd()) !== null) return candidate;
  }
  throw new FaultlineError(
    'no-such-investigation',
    'No investigation was opened in this folder. Name one with -i; "faultline investigate list" lists them.',
  );
}

function stateOf(investigation: Investigation): object {
  return {
    id: investigation.id,
    phase: phaseOf(investigation),
    gates: gatesOf(investigation),
    next: nextStep(investigation),
  };
}

function overview(id: string): Outcome {
  const found = overviewOf(openHistory(), loadInvestigation(openHistory(), id));
  return {
    result: { ...stateOf(found.investigation), ...found },
    exitCode: EXIT.green,
    text: () => overviewText(found),
  };
}

/** Red where the step ran a loop that is not green, or failed its gate. Pins are meant to be mostly red. */
function afterAction(id: string, added: Entry[]): Outcome {
  const history = openHistory();
  const investigation = loadInvestigation(history, id);
  const isRed = added.some((entry) =>
    entry.type === 'fix' ? entry.shortfall !== null : entry.type !== 'pinned' && timelineItem(entry).tone === 'red',
  );
  const [failed] = added.flatMap((entry) =>
    (entry.type === 'ran' || entry.type === 'fix') && entry.evidence.failures > 0 ? entry.evidence : [],
  );
  const describe = (): string =>
    addedText(
      overviewOf(history, investigation),
      added,
      failed && !showsOutputLive() ? outputOf(history.requireRun(failed.runId)) : '',
    );
  return { result: { ...stateOf(investigation), added }, exitCode: isRed ? EXIT.red : EXIT.green, text: describe };
}

export function act(
  options: Options,
  build: (reader: typeof read, investigation: Investigation) => Action | Promise<Action>,
): Promise<void> {
  return runLoopCommand(options, async (task) => {
    const investigation = chosen(options);
    const action = { ...(await build(read, investigation)), allowRepeats: options.allowRepeats };
    return afterAction(investigation.id, await performAction(investigation.id, action, task));
  });
}

export function open(words: string[], options: Options): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    const hasLoop = words.length > 0 || (options.http ?? options.ask ?? options.replay ?? options.spec) !== undefined;
    if (hasLoop && options.run) throw new FaultlineError('usage', 'Give a command or --run, not both.');
    const loop = hasLoop ? await read.loop(words, { ...options, symptom: options.pattern }) : undefined;
    return overview(await openInvestigation({ ...read.triage(options), runId: options.run, loop }, task));
  });
}

export function list(words: string[]): Promise<void> {
  return runLoopCommand({ words }, async () => {
    const investigations = listInvestigations(openHistory(), words.join(' '));
    const rows = investigations.map(({ id, updatedAt, phase, title }) => [id, updatedAt.slice(0, 16), phase, title]);
    return {
      result: { investigations },
      exitCode: EXIT.green,
      text: () => columns(rows) || 'None. Open one with: faultline investigate open -- COMMAND',
    };
  });
}

export function show(_: string[], options: Options): Promise<void> {
  return runLoopCommand(options, async () => overview(chosen(options).id));
}

export function rollback([to = 'HEAD']: string[], options: Options): Promise<void> {
  return runLoopCommand({ to, ...options }, async (task) => {
    const { id, folder } = chosen(options);
    const preview = await previewRollback(folder, to, openHistory().redactor());
    const isEmpty = preview.commits.length + preview.files.length === 0;
    const effect = isEmpty ? 'loses nothing.' : 'takes these away. They are saved first, and untracked files stay.';
    const loss = blocksText(
      text(`Rolling ${preview.root} back to ${preview.to.slice(0, 12)} ${effect}`),
      headed('Commits', bullets(preview.commits)),
      headed('Changes', code(excerpt(preview.diff, 200))),
    );
    if (!options.yes) {
      return {
        result: { rolledBack: false, preview },
        exitCode: EXIT.noAnswer,
        text: () => `${loss}\n\nNothing was changed. To do it, add --yes.`,
      };
    }
    const outcome = afterAction(
      id,
      await performAction(id, { type: 'rollback', to, confirmed: preview.fingerprint }, task),
    );
    return {
      ...outcome,
      result: { ...(outcome.result as object), rolledBack: true, preview },
      text: () => `${loss}\n\n${outcome.text()}`,
    };
  });
}

export function report(_: string[], options: Options): Promise<void> {
  return runLoopCommand(options, async (task) => {
    const { id } = chosen(options);
    const { out } = options;
    const byEnding = Object.entries(REPORT_FORMATS).find(
      ([, ending]) => ending === extname(out ?? 'report.md').toLowerCase(),
    );
    const format = options.format ?? (byEnding?.[0] as ReportFormat | undefined);
    if (!format)
      throw new FaultlineError(
        'usage',
        `The ending of ${out} names no format. Use ${Object.values(REPORT_FORMATS).join(', ')}, or give --format.`,
      );
    if (out) {
      const written = await exportReport(id, format, out, task);
      return {
        result: { id, format, ...written },
        exitCode: EXIT.green,
        text: () => `Wrote ${written.path} (${formatBytes(written.bytes)}).`,
      };
    }
    if (format === 'pdf' || format === 'bundle')
      throw new FaultlineError('usage', `A ${format} is not text. Give --out.`);
    const { text: contents } = await previewReport(id, format);
    return {
      result: { id, format, text: contents },
      exitCode: EXIT.green,
      text: () => contents.trimEnd().replaceAll('\r\n', '\n'),
    };
  });
}

export function importFile([path]: string[]): Promise<void> {
  return runLoopCommand({ path }, async (task) => overview(await importBundle(path, task)));
}

export function remove([idOrPrefix]: string[]): Promise<void> {
  return runLoopCommand({ id: idOrPrefix }, async () => {
    const { id, title } = loadInvestigation(openHistory(), idOrPrefix);
    removeInvestigation(openHistory(), id);
    return { result: { id }, exitCode: EXIT.green, text: () => `Deleted ${id}: ${title}` };
  });
}
