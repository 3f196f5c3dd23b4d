import type { DiagnosisRequest, DiagnosisResult } from '../../../core/diagnosis/result.ts';
import { DEMO_SERVER, isAddress, TEXT_PREFIX } from '../../../core/diagnosis/server/address.ts';
import { isRecord, mergePatch } from '../../../core/formats/json.ts';
import type { Run } from '../../../core/history/run.ts';
import { formatCommand, wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { parsePatch, prettyJson } from '../../components/text.ts';

export type DiagnosisRun = Run<DiagnosisRequest, DiagnosisResult>;

/** A request as its form holds it: nothing is absent, and the patch is the editor's text. */
export interface RequestDraft {
  candidate: string;
  reference: string;
  adapter: string;
  model: string;
  control: string;
  prompt: string;
  chat: boolean;
  engine: NonNullable<DiagnosisRequest['engine']>;
  runtime: NonNullable<DiagnosisRequest['with']> | '';
  /** Whether the runtime is only a default, which is to suit whatever model is given. */
  followsModel: boolean;
  program: string;
  /** llama.cpp's, as they would be typed. */
  flags: string;
  provider: string;
  /** Whether the program or the flags came with a stored request, and the user has yet to agree to run them. */
  needsConsent: boolean;
  referenceEngine: NonNullable<DiagnosisRequest['referenceEngine']>;
  trustRemoteCode: boolean;
  precision: NonNullable<DiagnosisRequest['precision']> | '';
  weights: string;
  activations: NonNullable<DiagnosisRequest['activations']> | '';
  promptTokens: number | null;
  decodeSteps: number | null;
  layers: string;
  servedModel: string;
  seed: number | null;
  timeout: number | null;
  greedy: boolean;
  nameMap: DiagnosisRequest['nameMap'];
  patch: string;
  /** The candidate that the patch came with, from a run or a demo. Empty in a form that began without one. */
  patchOwner: string;
  /** That patch, while the candidate is another. */
  patchSetAside: string;
}

export function draftOf(request: Partial<DiagnosisRequest>): RequestDraft {
  const { candidate = '', reference = '', model = '', control = '', prompt = '', chat = false, nameMap } = request;
  const {
    engine = 'auto',
    referenceEngine = 'auto',
    precision = '',
    weights = '',
    activations = '',
    decodeSteps = null,
    runtimeConfig = {},
  } = request;
  return {
    candidate,
    reference,
    adapter: request.adapter ?? '',
    model,
    control,
    prompt,
    chat,
    engine,
    runtime: request.with ?? '',
    followsModel: false,
    program: request.program ?? '',
    flags: formatCommand(request.arguments ?? []),
    provider: request.provider ?? '',
    needsConsent: Boolean(request.program || request.arguments?.length),
    referenceEngine,
    // A stored request may be a stranger's, so trust is given anew each time.
    trustRemoteCode: false,
    precision,
    weights,
    activations,
    promptTokens: request.promptTokens ?? null,
    decodeSteps,
    layers: request.layers ?? '',
    servedModel: request.servedModel ?? '',
    seed: request.seed ?? null,
    timeout: request.timeout ?? null,
    greedy: request.greedy ?? false,
    nameMap,
    patch: prettyJson(runtimeConfig),
    patchOwner: isEmpty(runtimeConfig) ? '' : candidate,
    patchSetAside: '',
  };
}

/** Throws where the patch is not JSON. */
export function requestOf(draft: RequestDraft): DiagnosisRequest {
  const patch = parsePatch(draft.patch);
  // A pasted answer's last line break is one of its tokens.
  const candidate = draft.candidate.startsWith(TEXT_PREFIX) ? draft.candidate : draft.candidate.trim();
  const ofServer = isAddress(candidate) && {
    servedModel: draft.servedModel.trim() || undefined,
    seed: draft.seed ?? undefined,
    timeout: draft.timeout ?? undefined,
  };
  return {
    candidate,
    ...ofServer,
    greedy: draft.greedy || undefined,
    reference: draft.reference.trim(),
    adapter: draft.adapter.trim() || undefined,
    model: draft.model.trim() || undefined,
    control: draft.control.trim() || undefined,
    prompt: draft.prompt || undefined,
    chat: draft.chat || undefined,
    ...runnerOf(draft),
    referenceEngine: draft.referenceEngine === 'auto' ? undefined : draft.referenceEngine,
    trustRemoteCode: draft.trustRemoteCode || undefined,
    precision: draft.precision || undefined,
    weights: draft.weights.trim() || undefined,
    activations: draft.activations || undefined,
    promptTokens: draft.promptTokens ?? undefined,
    decodeSteps: draft.decodeSteps ?? undefined,
    layers: draft.layers.trim() || undefined,
    nameMap: draft.nameMap ?? undefined,
    runtimeConfig: isEmpty(patch) ? undefined : patch,
  };
}

/** A server, or its answer, has been run already. */
export function takesRuntime({ candidate }: RequestDraft): boolean {
  return !isAddress(candidate.trim()) && !candidate.startsWith(TEXT_PREFIX) && candidate.trim() !== DEMO_SERVER;
}

/** Whether a file is a trace or an answer, and no model, is known once it has had a `run`. */
export function isRecording(draft: RequestDraft, run?: DiagnosisRun | null): boolean {
  const kind = run?.request.candidate === draft.candidate ? run.result?.candidate.kind : undefined;
  return !takesRuntime(draft) || (draft.runtime === '' && (kind ?? 'model') !== 'model');
}

/** Only Faultline's own engines take a patch, and the demo's server is one. A patch that is written is never hidden. */
export function takesPatch(draft: RequestDraft, run?: DiagnosisRun | null): boolean {
  return (draft.runtime === '' && !isRecording(draft, run)) || draft.candidate === DEMO_SERVER || hasPatch(draft);
}

/** Only the fields that the form shows for its runtime count. */
function runnerOf(draft: RequestDraft): Partial<DiagnosisRequest> {
  const { runtime, engine, program, flags, provider } = draft;
  if (!runtime || !takesRuntime(draft)) return { engine };
  return {
    with: runtime,
    program: program.trim() || undefined,
    arguments: runtime === 'llama.cpp' && flags.trim() ? wordsOf(flags) : undefined,
    provider: (runtime === 'onnx' && provider.trim()) || undefined,
  };
}

/** A name map belongs to one dump, and a patch that planted or fixed a fault to one model. */
export function setCandidate(draft: RequestDraft, candidate: string): void {
  if (candidate === draft.candidate) return;
  const { patchOwner } = draft;
  const [wasOwner, isOwner] = [draft.candidate, candidate].map((name) => patchOwner && name.trim() === patchOwner);
  if (wasOwner && !isOwner && hasPatch(draft)) {
    Object.assign(draft, { patchSetAside: draft.patch, patch: prettyJson({}) });
  }
  if (isOwner && draft.patchSetAside && !hasPatch(draft)) restorePatch(draft);
  Object.assign(draft, { candidate, nameMap: undefined });
}

export function restorePatch(draft: RequestDraft): void {
  Object.assign(draft, { patch: draft.patchSetAside, patchSetAside: '' });
}

export function hasPatch({ patch }: RequestDraft): boolean {
  return !/^(\{\s*\}|\[\s*\])?$/.test(patch.trim());
}

/** Whether the form would ask for something else than `request` did. */
export function differsFrom(draft: RequestDraft, request: DiagnosisRequest): boolean {
  try {
    return (
      JSON.stringify(requestOf({ ...draft, trustRemoteCode: false })) !== JSON.stringify(requestOf(draftOf(request)))
    );
  } catch {
    return true;
  }
}

/** The merge patch with `change` merged in, less the objects that this empties. */
export function changedPatch(patch: unknown, change: unknown): unknown {
  return pruned(mergePatch(patch, change));
}

function pruned(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, child]) => [key, pruned(child)]);
  return Object.fromEntries(entries.filter(([, child]) => !isEmpty(child)));
}

function isEmpty(value: unknown): boolean {
  return isRecord(value) && Object.keys(value).length === 0;
}
