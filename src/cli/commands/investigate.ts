import { existsSync } from 'node:fs';
import { FaultlineError } from '../../core/errors.ts';
import { outputOf } from '../../core/history/run-contents.ts';
import type { Action, LoopTask } from '../../core/investigation/actions.ts';
import type { Entry } from '../../core/investigation/entries.ts';
import { describePhase, gatesOf, isSolved, phaseOf } from '../../core/investigation/gates.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import { nextStep } from '../../core/investigation/next-step.ts';
import { isImported } from '../../core/investigation/report/commands.ts';
import { formatByEnding, REPORT_FORMATS, type ReportFormat } from '../../core/document/document.ts';
import { timelineItem } from '../../core/investigation/timeline.ts';
import { formatBytes } from '../../core/wording.ts';
import { openHistory } from '../../main/history/history.ts';
import { previewRollback } from '../../main/investigation/git/rollback.ts';
import { openInvestigation } from '../../main/investigation/open.ts';
import { overviewOf } from '../../main/investigation/overview.ts';
import { pathWithin } from '../../main/investigation/path-within.ts';
import { performAction } from '../../main/investigation/perform.ts';
import { importBundle } from '../../main/investigation/reports/bundle.ts';
import { exportReport, previewReport } from '../../main/investigation/reports/export-report.ts';
import { listInvestigations, loadInvestigation, removeInvestigation } from '../../main/investigation/store.ts';
import { runLoopCommand, showsOutputLive } from '../loop-task.ts';
import type { InvestigateOptions as Options } from '../options.ts';
import { EXIT, usageError, type CommandOutcome } from '../output.ts';
import { describesLoop, readLoop, readTriage } from '../read-options.ts';
import { addedText, overviewText, rollbackText } from '../text/investigation.ts';
import { columns } from '../text/layout.ts';
import { STEPS } from './investigate-steps.ts';

/** The subcommands that are not just one action on the chosen investigation. */
const OTHERS = { open, list, show, rollback, report, import: importFile, delete: remove };

type ActionCommand = keyof typeof STEPS;
export type Subcommand = ActionCommand | keyof typeof OTHERS;

export function runSubcommand(name: Subcommand, words: string[], options: Options): Promise<void> {
  if (!isStep(name)) return OTHERS[name](words, options);
  return runLoopCommand(options, async (task) => {
    const investigation = chosen(options);
    const action = await STEPS[name](words, options, investigation);
    return perform(investigation.id, { ...action, allowRepeats: options.allowRepeats }, task);
  });
}

function isStep(name: Subcommand): name is ActionCommand {
  return name in STEPS;
}

function chosen({ investigation = process.env.FAULTLINE_INVESTIGATION }: Options): Investigation {
  const history = openHistory();
  if (investigation) return loadInvestigation(history, investigation);
  for (const { id } of listInvestigations(history)) {
    const candidate = loadInvestigation(history, id);
    // An imported one is never picked by itself: its commands are someone else's.
    if (isImported(candidate)) continue;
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
    solved: isSolved(investigation),
    gates: gatesOf(investigation),
    next: nextStep(investigation),
  };
}

function overview(id: string): CommandOutcome {
  const found = overviewOf(openHistory(), loadInvestigation(openHistory(), id));
  return {
    result: { ...stateOf(found.investigation), ...found },
    exitCode: EXIT.green,
    text: () => overviewText(found),
  };
}

/** Whether it ran a loop that is not green, or failed its gate. Pins are meant to be mostly red. */
function isRed(entry: Entry): boolean {
  if (entry.type === 'fix') return entry.shortfall !== null;
  return entry.type !== 'pinned' && timelineItem(entry).tone === 'red';
}

/** Empty where no run failed, or where its output was shown as it came. */
function unseenFailure(added: readonly Entry[]): string {
  const runs = added.flatMap((entry) => (entry.type === 'ran' || entry.type === 'fix' ? entry.evidence : []));
  const failed = runs.find(({ failures }) => failures > 0);
  return failed && !showsOutputLive() ? outputOf(openHistory().requireRun(failed.runId)) : '';
}

async function perform(id: string, action: Action, task: LoopTask): Promise<CommandOutcome & { result: object }> {
  const added = await performAction(id, action, task);
  const investigation = loadInvestigation(openHistory(), id);
  return {
    result: { ...stateOf(investigation), added },
    exitCode: added.some(isRed) ? EXIT.red : EXIT.green,
    text: () => addedText(overviewOf(openHistory(), investigation), added, unseenFailure(added)),
  };
}

function open(words: string[], options: Options): Promise<void> {
  return runLoopCommand({ command: words, ...options }, async (task) => {
    // Here --symptom is the user's own words, and --pattern is the loop's.
    const loopOptions = { ...options, symptom: options.pattern };
    const hasLoop = describesLoop(words, loopOptions);
    if (hasLoop && options.run) throw usageError('Give a command and its flags, or --run, but not both.');
    const loop = hasLoop ? await readLoop(words, loopOptions) : undefined;
    return overview(await openInvestigation({ ...readTriage(options), runId: options.run, loop }, task));
  });
}

function list(words: string[]): Promise<void> {
  return runLoopCommand({ words }, async () => {
    const investigations = listInvestigations(openHistory(), words.join(' '));
    const rows = investigations.map((each) => [each.id, each.updatedAt.slice(0, 16), describePhase(each), each.title]);
    return {
      result: { investigations },
      exitCode: EXIT.green,
      text: () => columns(rows) || 'None. Open one with: faultline investigate open -- COMMAND',
    };
  });
}

function show(_: string[], options: Options): Promise<void> {
  return runLoopCommand(options, async () => overview(chosen(options).id));
}

function rollback([to = 'HEAD']: string[], options: Options): Promise<void> {
  return runLoopCommand({ to, ...options }, async (task) => {
    const { id, folder } = chosen(options);
    const preview = await previewRollback(folder, to, openHistory().redactor());
    const loss = rollbackText(preview);
    if (!options.yes) {
      return {
        result: { rolledBack: false, preview },
        exitCode: EXIT.noAnswer,
        text: () => `${loss}\n\nNothing was changed. To do it, add --yes.`,
      };
    }
    const outcome = await perform(id, { type: 'rollback', to, confirmed: preview.fingerprint }, task);
    return {
      ...outcome,
      result: { ...outcome.result, rolledBack: true, preview },
      text: () => `${loss}\n\n${outcome.text()}`,
    };
  });
}

function formatOf(path: string): ReportFormat {
  const format = formatByEnding(path);
  if (format) return format;
  throw usageError(
    `The ending of ${path} names no format. Use ${Object.values(REPORT_FORMATS).join(', ')}, or give --format.`,
  );
}

function report(_: string[], options: Options): Promise<void> {
  return runLoopCommand(options, async (task) => {
    const { id } = chosen(options);
    const { out, overwrite } = options;
    const format = options.format ?? (out ? formatOf(out) : 'markdown');
    if (out) {
      const written = await exportReport(id, format, { path: out, overwrite }, task);
      return {
        result: { id, format, ...written },
        exitCode: EXIT.green,
        text: () => `Wrote ${written.path} (${formatBytes(written.bytes)}).`,
      };
    }
    if (format === 'pdf' || format === 'bundle') throw usageError(`A ${format} is not text. Give --out.`);
    const { text: contents } = await previewReport(id, format);
    return {
      result: { id, format, text: contents },
      exitCode: EXIT.green,
      text: () => contents.trimEnd(),
    };
  });
}

function importFile([path]: string[]): Promise<void> {
  return runLoopCommand({ path }, async (task) => overview(await importBundle(path, task)));
}

function remove([idOrPrefix]: string[]): Promise<void> {
  return runLoopCommand({ id: idOrPrefix }, async () => {
    const { id, title } = loadInvestigation(openHistory(), idOrPrefix);
    removeInvestigation(openHistory(), id);
    return { result: { id }, exitCode: EXIT.green, text: () => `Deleted ${id}: ${title}` };
  });
}
