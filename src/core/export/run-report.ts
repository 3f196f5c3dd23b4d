// The report of one check or diagnosis.
import { describeQuality, VERDICT_WORDS } from '../diagnosis/report/phrases.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../diagnosis/result.ts';
import { checkOf, diagnosisOf } from '../history/run-contents.ts';
import type { Run } from '../history/run.ts';
import type { CheckRequest, CheckResult } from '../integrity/check-result.ts';
import type { CheckedFile } from '../integrity/checked-files.ts';
import {
  bearsOnVerdict,
  describeContents,
  describeHashes,
  describeWorstError,
  findingsBeyond,
} from '../integrity/summaries.ts';
import { checkSummary } from '../integrity/verdict.ts';
import { checkArguments, diagnoseArguments } from '../investigation/from-model-run.ts';
import { formatCommand } from '../investigation/loops/command-line.ts';
import { describeSystem } from '../investigation/report/blocks.ts';
import { fileBlocks, findingBlocks } from '../investigation/report/check-sections.ts';
import {
  coverageSection,
  faultBlocks,
  patchBlocks,
  referenceSection,
} from '../investigation/report/diagnosis-sections.ts';
import {
  code,
  facts,
  headed,
  list,
  section,
  text,
  type ReportBlock,
  type ReportDocument,
  type Section,
} from '../document/document.ts';
import { mapStrings } from '../formats/json-leaves.ts';
import { oneLine, printable } from '../plain-text.ts';

/** A run as it may leave the machine. */
export interface ExportedRun {
  run: Run;
  /** Of a check. Empty for any other run. */
  files: CheckedFile[];
  /** Where the run's files have changed since, or may have: a sentence that says so. */
  caution: string | null;
}

const MOST_FINDINGS = 50;
const MOST_HASHED_BY_HAND = 20;

const TITLES: Partial<Record<string, string>> = { ...VERDICT_WORDS, intact: 'Intact', damaged: 'Damaged' };

/** Its first section is the verdict, and is whole by itself. */
export function runReport({ run, files, caution }: ExportedRun): ReportDocument {
  const [check, diagnosis] = [checkOf(run), diagnosisOf(run)];
  const verdict = (...blocks: ReportBlock[][]): Section[] => section('Verdict', ...blocks, text(caution));
  let sections = verdict(text(run.error?.message));
  if (check) sections = [...verdict(checkVerdict(check)), ...checkSections(run.request as CheckRequest, check, files)];
  if (diagnosis) {
    sections = [
      ...verdict(diagnosisVerdict(diagnosis)),
      ...diagnosisSections(run.request as DiagnosisRequest, diagnosis),
    ];
  }
  const report = {
    title: oneLine(`${TITLES[run.verdict ?? ''] ?? 'No verdict'}: ${run.title}`),
    subtitle: `faultline ${run.kind}, ${run.startedAt.slice(0, 16).replace('T', ' ')} UTC. ${describeSystem(run.environment)}.`,
    sections,
  };
  return mapStrings(report, printable);
}

function commandBlocks(words: string[]): ReportBlock[] {
  return [...text('In a folder that holds these files:'), ...code(formatCommand(['faultline', ...words]), 'sh')];
}

function checkVerdict(check: CheckResult & { warnings?: string[] }): ReportBlock[] {
  const summary = checkSummary(check);
  return [
    ...text(oneLine(summary)),
    ...findingBlocks(findingsBeyond(summary, check.findings), MOST_FINDINGS),
    ...list((check.warnings ?? []).map(oneLine)),
  ];
}

function checkSections(request: CheckRequest, check: CheckResult, files: CheckedFile[]): Section[] {
  const { against, tensors, totals, skipped } = check;
  const hashed = files.filter(({ hashes }) => hashes.some(({ algorithm }) => algorithm === 'sha256'));
  const damaged = hashed.filter(({ state }) => state === 'damaged');
  const names = (damaged.length > 0 ? damaged : hashed).slice(0, MOST_HASHED_BY_HAND).map(({ name }) => oneLine(name));
  return [
    ...section(
      'Run it again',
      commandBlocks(checkArguments(request)),
      text(names.length > 0 && "Without Faultline, in the model's own folder:"),
      code(names.length > 0 && formatCommand(['sha256sum', '--', ...names]), 'sh'),
    ),
    ...section('Files', fileBlocks(files)),
    ...section(
      'What was checked',
      facts({
        Contents: describeContents(check),
        Hashes: oneLine(describeHashes(check)),
        Source: against && oneLine(`${against.name}; ${describeWorstError(tensors, totals)}`),
      }),
      headed('Not checked', list(skipped.map(oneLine))),
    ),
  ];
}

function diagnosisVerdict(result: DiagnosisResult): ReportBlock[] {
  const rows = result.batch?.rows.map(({ verdict }, row) => `row ${row}: ${verdict}`);
  return [
    ...text(oneLine(result.summary)),
    ...faultBlocks(result),
    ...facts({ Quality: result.quality && describeQuality(result.quality), Batch: rows?.join(', ') }),
    ...findingBlocks(findingsBeyond(result.summary, result.findings).filter(bearsOnVerdict), MOST_FINDINGS),
  ];
}

function diagnosisSections(request: DiagnosisRequest, result: DiagnosisResult): Section[] {
  return [
    ...section('Run it again', commandBlocks(diagnoseArguments(request, result)), ...result.causes.map(patchBlocks)),
    ...coverageSection(result),
    ...referenceSection(result),
  ];
}
