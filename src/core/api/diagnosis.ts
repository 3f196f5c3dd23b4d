import type { KernelsConfig } from '../config/kernels.ts';
import type { DiagnosisRequest, DiagnosisResult, TraceRole } from '../diagnosis/result.ts';
import type { SharedLocation } from '../formats/remote-folder.ts';
import type { SizedProposal } from '../importers/dump/sized-proposal.ts';
import type { ExpertChoices, Inspection, TopLogits } from '../inspection/inspection.ts';
import type { ModelPatch } from '../model/patch/schema.ts';
import type { ReduceRequest, ReduceResult } from '../reduce/request.ts';
import type { CaptureRequest } from '../runtime/capture.ts';
import type { Task } from '../task.ts';
import type { TorchBuild } from './python.ts';

/** A run of the candidate that the host asks the page to make on its WebGPU. */
export interface WindowRun {
  model: SharedLocation;
  /** The models that the patch takes something from, by the name that it gives them. */
  donors: Map<string, SharedLocation>;
  patch: ModelPatch;
  kernels: KernelsConfig;
  capture: CaptureRequest;
  /** Where to upload the trace file. The early rows of a long run go before it, as trace files named by `partName`. */
  trace: { url: string; name: string };
}

export function partName(traceName: string, index: number): string {
  return `${traceName}.part-${index}`;
}

/** Resolves to false where the page has no adapter. */
export type WindowRunner = (run: WindowRun, task: Task) => Promise<boolean>;

export interface InspectionRequest {
  runId: string;
  /** A step's name in a trace. */
  name: string;
  against: Exclude<TraceRole, 'candidate'>;
  /** The size of a head, where no model gives it. */
  headDim?: number;
}

export interface StageInspection {
  inspection: Inspection;
  /** Null for all but the logits. */
  topLogits: TopLogits[] | null;
  /** Only for a router. */
  experts?: ExpertChoices[] | null;
}

export interface SuggestedReference {
  reference: string;
  reason: string;
}

export interface DiagnosisApi {
  /** The run is kept in history. */
  run(request: DiagnosisRequest, runInWindow: WindowRunner, task: Task): Promise<DiagnosisResult>;
  /** From the tensors that were kept with the run, or else by making it again. */
  inspect(request: InspectionRequest, runInWindow: WindowRunner, task: Task): Promise<StageInspection>;
  /** Writes a reproducer of a saved run. */
  reduce(request: ReduceRequest, task: Task): Promise<ReduceResult>;
  /** For the request's candidate, which must be a dump with the user's own tensor names. */
  proposeNameMap(request: DiagnosisRequest, task: Task): Promise<SizedProposal>;
  suggestReferences(candidate: string): Promise<SuggestedReference[]>;
  /** Makes a Python with Transformers in the data folder. */
  setUpPython(torch: TorchBuild, task: Task): Promise<{ program: string }>;
  /** The JSON Schema of a runtime patch. */
  patchSchema(): Promise<object>;
  /** The merge patch that does what an RFC 6902 patch does. */
  toMergePatch(operations: unknown[]): Promise<object>;
}
