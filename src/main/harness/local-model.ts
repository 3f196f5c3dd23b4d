import { dirname } from 'node:path';
import type { HarnessRequest } from '../../core/config/request.ts';
import type { Artifact, ArtifactLocation } from '../../core/formats/artifact.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import type { Task } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { hubReference } from '../models/hub/address.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { isWebUrl, mirrorModel } from './mirror-model.ts';

/** A model on this machine's disk, with its structure read. */
export interface LocalModel {
  path: string;
  location: ArtifactLocation;
  artifact: Artifact;
}

/** Null where the workload needs no model. */
export function modelReference({ workload, modelUrl, modelId }: HarnessRequest): string | null {
  return workload === 'kernels' ? null : (modelUrl ?? modelId ?? null);
}

/** One shard stands for the model that it belongs to. */
export async function findModel(reference: string, task: Task): Promise<LocalModel> {
  // The Hub serves its files under /resolve/, as any server might. Its other addresses are pages.
  const isServed = isWebUrl(reference) && (reference.includes('/resolve/') || !hubReference(reference));
  const path = await (isServed ? mirrorModel : resolveModelPath)(reference, task);
  const location = await locate(path);
  const artifact = await openArtifact(location);
  return artifact.isLooseShard ? findModel(dirname(path), task) : { path, location, artifact };
}
