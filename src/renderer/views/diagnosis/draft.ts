import { mergePatch } from '../../../core/config/json.ts';
import type { DiagnosisRequest } from '../../../core/diagnosis/result.ts';
import { isRecord } from '../../../core/formats/text.ts';
import { parsePatch, prettyJson } from '../../components/text.ts';

/** A request as its form holds it: nothing is absent, and the patch is the editor's text. */
export interface Draft {
  candidate: string;
  reference: string;
  model: string;
  control: string;
  prompt: string;
  chat: boolean;
  engine: NonNullable<DiagnosisRequest['engine']>;
  precision: NonNullable<DiagnosisRequest['precision']> | '';
  decodeSteps: number | null;
  nameMap: DiagnosisRequest['nameMap'];
  patch: string;
}

export function draftOf(request: Partial<DiagnosisRequest>): Draft {
  const { candidate = '', reference = '', model = '', control = '', prompt = '', chat = false, nameMap } = request;
  const { engine = 'auto', precision = '', decodeSteps = null, runtimeConfig = {} } = request;
  return {
    candidate,
    reference,
    model,
    control,
    prompt,
    chat,
    engine,
    precision,
    decodeSteps,
    nameMap,
    patch: prettyJson(runtimeConfig),
  };
}

/** Throws where the patch is not JSON. */
export function requestOf(draft: Draft): DiagnosisRequest {
  const patch = parsePatch(draft.patch);
  return {
    candidate: draft.candidate.trim(),
    reference: draft.reference.trim(),
    model: draft.model.trim() || undefined,
    control: draft.control.trim() || undefined,
    prompt: draft.prompt || undefined,
    chat: draft.chat || undefined,
    engine: draft.engine,
    precision: draft.precision || undefined,
    decodeSteps: draft.decodeSteps ?? undefined,
    nameMap: draft.nameMap,
    runtimeConfig: isEmpty(patch) ? undefined : patch,
  };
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
