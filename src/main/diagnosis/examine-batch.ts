import { isWorse, rowOfPrompt } from '../../core/diagnosis/batch.ts';
import type { DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { DumpRow } from '../../core/importers/dump/import-dump.ts';
import { batchRows } from '../../core/importers/import-trace.ts';
import { tryTokenizer } from '../../core/model/tokenizer/try-tokenizer.ts';
import { advance } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { examineCandidate, type Examined, type Setting } from './examine-candidate.ts';
import type { Located } from './open-side.ts';

export interface WorstRow {
  examined: Examined;
  /** With that row's prompt, and its row of the reference. */
  setting: Setting;
  batch?: DiagnosisResult['batch'];
}

/** Examines each row of a batch, and keeps the worst. Any other candidate is its own worst row. */
export async function examineRows(candidate: Located, loaded: Located | null, setting: Setting): Promise<WorstRow> {
  const rows = await rowsOf(candidate, setting);
  if (!rows) return { examined: await examineCandidate(candidate, loaded, setting), setting };

  const { reference, request, task } = setting;
  const referenceRows = await rowsOf(reference, setting);
  if (reference.kind === 'trace' && referenceRows?.length !== rows.length) {
    const problem = `${candidate.name} holds ${rows.length} sequences, and ${reference.name} ${referenceRows?.length ?? 1}`;
    throw new FaultlineError('usage', `${problem}. Give a model as the reference, or a run of the same batch.`);
  }
  const prompted = await promptedRow(rows, setting);
  const outcomes: NonNullable<WorstRow['batch']>['rows'] = [];
  let worst: (WorstRow & { shown: number }) | undefined;
  for (const [index, row] of rows.entries()) {
    advance(task, { label: 'Diagnosing the rows of the batch', done: index, total: rows.length });
    const ofRow: Setting = {
      ...setting,
      // Which row is shown is not known until all are done.
      onFirstWrong: undefined,
      request: index === prompted ? request : { ...request, prompt: undefined, chat: undefined },
      reference: referenceRows ? reading(reference, referenceRows[index], setting) : reference,
    };
    const examined = await examineCandidate(reading(candidate, row, setting), loaded, ofRow);
    outcomes.push({ verdict: examined.result.verdict, summary: examined.result.summary });
    if (!worst || isWorse(examined.result, worst.examined.result)) worst = { examined, setting: ofRow, shown: index };
  }
  const { shown, ...ofWorst } = worst as WorstRow & { shown: number };
  return { ...ofWorst, batch: { shown, rows: outcomes } };
}

/** A control that ran the same batch is judged on the row that is shown. */
export async function shownRowOf(control: Located, { batch, setting }: WorstRow): Promise<Located> {
  const rows = batch && (await rowsOf(control, setting));
  return batch && rows?.length === batch.rows.length ? reading(control, rows[batch.shown], setting) : control;
}

async function rowsOf({ kind, path }: Located, { request }: Setting): Promise<DumpRow[] | null> {
  return kind === 'trace' ? batchRows(await locate(path), request.nameMap) : null;
}

function reading(side: Located, row: DumpRow, { task }: Setting): Located {
  return { ...side, read: (options) => row.read(options, task) };
}

async function promptedRow(rows: DumpRow[], { request, reference }: Setting): Promise<number | null> {
  const tokenizer = 'model' in reference && (await tryTokenizer(reference.model)).tokenizer;
  if (!tokenizer || request.prompt === undefined) return null;
  const tokens = rows.map((row) => row.tokens);
  return rowOfPrompt(tokens, tokenizer.encode(request.prompt));
}
