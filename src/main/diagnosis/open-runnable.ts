// Which of the two engines runs a model in a diagnosis.
import { stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { unpack } from '../../core/formats/packed/unpack.ts';
import { refuseAdapterFile, refuseAdapterTensors } from '../../core/model/adapter.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import { loadModel } from '../../core/model/load-model.ts';
import { refuseUntying } from '../../core/model/lora/merge-adapter.ts';
import type { Model } from '../../core/model/model.ts';
import { isPlainCheckpoint, LACKS_FAMILY } from '../../core/model/modules/eligible.ts';
import { withTorchShapes } from '../../core/model/weights/mlx-places.ts';
import type { Task } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { openModel } from '../models/resolve.ts';

export type EngineRequest = Pick<DiagnosisRequest, 'referenceEngine' | 'trustRemoteCode'>;

/** `merged` is the model at `path` with an adapter. */
export async function openRunnable(
  path: string,
  request: EngineRequest,
  task: Task,
  merged?: Artifact,
): Promise<Model> {
  const { referenceEngine = 'auto', trustRemoteCode = false } = request;
  let refusal: FaultlineError | undefined;
  try {
    if (referenceEngine !== 'transformers') return await (merged ? loadModel(merged) : openModel(path, task));
  } catch (error) {
    if (referenceEngine !== 'auto' || !(error instanceof FaultlineError) || !LACKS_FAMILY.includes(error.code)) {
      throw error;
    }
    refusal = error;
  }

  const { artifact, findings } = await unpack(merged ?? (await openArtifact(await locate(path))));
  if (!isPlainCheckpoint(artifact)) {
    const message = `Transformers replays a folder of safetensors with its config.json, and ${artifact.name} is none. Give the source model.`;
    throw refusal ?? new FaultlineError('unsupported-format', message);
  }
  refuseDamage(artifact.name, [...artifact.findings, ...findings.filter(({ pattern }) => pattern !== 'packing')]);
  await refuseAdapterFile(artifact);
  refuseAdapterTensors(artifact);
  const folder = resolve((await stat(path)).isDirectory() ? path : dirname(path));
  const { openInTransformers } = await import('../python/transformers-model.ts');
  try {
    const model = await openInTransformers({ artifact: withTorchShapes(artifact), folder, trustRemoteCode }, task);
    refuseUntying(model, artifact);
    return model;
  } catch (error) {
    if (!refusal || !(error instanceof FaultlineError) || error.code !== 'missing-python') throw error;
    const architecture = `"${artifact.config.model_type}", with its settings`;
    const why = `The architecture of ${artifact.name} (${architecture}) is not built in, so Transformers must run it.`;
    throw new FaultlineError(error.code, `${why} ${error.message}`, { ...refusal.details, ...error.details });
  }
}
