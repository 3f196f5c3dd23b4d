// Finds what a request names, and refuses what does not go together.
import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import type { Task } from '../../core/task.ts';
import { notDownloaded } from '../models/resolve.ts';
import { patchesTheRun } from './capture-request.ts';
import { misuse, refuseFlags } from './misuse.ts';
import { locateSide, type Located } from './open-side.ts';

export interface DiagnosisSides {
  candidate: Located;
  reference: Located;
  /** Whether the reference stays on the Hub, and is fetched by range. */
  isRanged: boolean;
  /** The model that a trace's runtime loaded. */
  loaded: Located | null;
  control: Located | null;
}

export async function locateSides(
  candidate: Located,
  request: DiagnosisRequest,
  config: RuntimeConfig,
  task: Task,
): Promise<DiagnosisSides> {
  const { layers } = request;
  const onHub = layers === undefined ? null : await notDownloaded(request.reference);
  const reference: Located = onHub
    ? { kind: 'model', name: onHub, path: onHub }
    : await locateSide(request.reference, task);
  if (reference.kind === 'trace') {
    refusePromptLength(request, reference);
    refuseFlags({ '--layers': layers }, 'a reference that is a trace');
  }
  if (layers !== undefined) refuseFlags({ '--control': request.control }, '--layers');
  const loaded = request.model === undefined ? null : await locateSide(request.model, task);
  const control = request.control === undefined ? null : await locateSide(request.control, task);

  if (candidate.kind === 'trace' && patchesTheRun(config)) {
    throw misuse(`${candidate.name} is a trace, and a runtime config can only patch a model's run. Leave it out.`);
  }
  if (loaded && (loaded.kind !== 'model' || (candidate.kind !== 'trace' && !request.with))) {
    throw misuse(
      "--model names the model that a trace's runtime loaded. It must be a model, and the candidate a trace.",
    );
  }
  if (request.adapter !== undefined && reference.kind === 'trace') {
    throw misuse(
      `${reference.name} is a trace, and an adapter can only be merged into a model. Give its base instead.`,
    );
  }
  return { candidate, reference, isRanged: onHub !== null, loaded, control };
}

export function refusePromptLength({ promptTokens }: DiagnosisRequest, { name }: Located): void {
  if (promptTokens === undefined) return;
  throw misuse(`${name} is a trace, and its tokens are the prompt. Leave out --prompt-tokens, or record a longer run.`);
}
