// What each command's flags parse to. arguments/ declares the flags, and commands/ reads them.
import type { DiagnosisRequest } from '../core/diagnosis/result.ts';
import type { CauseRecord, Triage } from '../core/investigation/entries.ts';
import type { ReportFormat } from '../core/document/document.ts';
import type { CutUnit } from '../core/investigation/tools/minimise.ts';
import type { LedgerRow } from '../core/ledger/ledger.ts';
import { RUNTIMES } from '../core/runtime/runtimes.ts';
import type { Precision } from '../core/trace/trace.ts';

export interface ExportOptions {
  export?: string[];
  overwrite?: boolean;
}

/** How a verdict is shown. None of these is part of the request. */
export interface ResultOptions extends ExportOptions {
  verbose?: boolean;
}

export interface CheckOptions extends ResultOptions {
  against?: string;
  adapter?: string;
  report?: string;
}

export interface ConvertOptions {
  to?: string;
  type?: string;
  out?: string;
  overwrite?: boolean;
  clean?: boolean;
  shardSize?: string;
  config?: string;
}

/** The two configs are inline JSON or a file. */
export type DiagnoseOptions = Omit<DiagnosisRequest, 'candidate' | 'reference' | 'runtimeConfig' | 'nameMap'> &
  ResultOptions & {
    reference?: string;
    runtimeConfig?: string;
    nameMap?: string;
  };

export const CAPTURE_RUNTIMES = ['cpu', 'webgpu', ...RUNTIMES] as const;

export interface CaptureOptions {
  with: (typeof CAPTURE_RUNTIMES)[number];
  out: string;
  prompt?: string;
  promptTokens?: number;
  chat?: boolean;
  decodeSteps?: number;
  precision?: Precision;
  runtimeConfig?: string;
  program?: string;
  provider?: string;
  trustRemoteCode?: boolean;
  overwrite?: boolean;
}

export interface HarnessOptions {
  config?: string;
  runtimeConfig?: string;
  runtimeProfile?: string;
  surface?: string;
  workload?: string;
  prompt?: string;
  baseline?: string;
  saveBaseline?: string;
}

export type TriageOptions = Partial<Omit<Triage, 'tags'>> & { tag?: string[] };

/** Those of all subcommands. Each is given only the ones that it declares. */
export interface InvestigateOptions
  extends
    LoopOptions,
    RepetitionOptions,
    VariationOptions,
    RangeOptions,
    TriageOptions,
    CauseRecord,
    Partial<Pick<LedgerRow, 'origin' | 'transformation' | 'consumer'>> {
  investigation?: string;
  allowRepeats?: boolean;
  run?: string;
  pattern?: string;
  suite?: string;
  skipSuite?: boolean;
  by?: CutUnit;
  prediction?: string;
  fixFile?: string[];
  whyHard?: string;
  yes?: boolean;
  out?: string;
  overwrite?: boolean;
  format?: ReportFormat;
}

export interface RepetitionOptions {
  runs?: number;
  parallel?: number;
  load?: boolean;
}

export interface LoopOptions {
  symptom?: string;
  folder?: string;
  env?: string[];
  timeout?: number;
  spec?: string;
  snapshot?: string;
  against?: string;
  config?: string[];
  replay?: string;
  baseUrl?: string;
  fuzz?: string;
  seed?: number;
  tries?: number;
  sample?: string;
  http?: string;
  method?: string;
  header?: string[];
  body?: string;
  expectStatus?: number;
  expectBody?: string;
  slowerThan?: number;
  baseline?: string;
  tolerance?: number;
  ask?: string[];
}

export interface VariationOptions {
  env?: string[];
  arg?: string[];
  replace?: string[];
  patch?: string;
}

export interface RangeOptions {
  good?: string;
  bad?: string;
  carry?: string[];
  working?: string;
  failing?: string;
  runs?: number;
}

export type RunLoopOptions = LoopOptions & RepetitionOptions & { investigation?: string };
export type BisectOptions = LoopOptions &
  RangeOptions & { investigation?: string; repo?: string; allowRepeats?: boolean };
export type MinimiseOptions = LoopOptions & { cut?: string; by?: CutUnit; runs?: number };

export interface ServeOptions {
  port?: number;
  open: boolean;
}
