import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';
import type { NameMapProposal } from '../../core/trace/import/dump/propose.ts';
import { proposeNameMap } from '../../core/trace/import/import-trace.ts';
import { locateSide } from '../diagnosis/open-side.ts';
import { locate } from '../files/disk.ts';
import { openModel } from '../models/resolve.ts';

/** With a model at hand, tensors are known by their values as well as by their names and shapes. */
export async function proposeNameMapFor(request: DiagnosisRequest, task: Task): Promise<NameMapProposal> {
  const candidate = await locateSide(request.candidate, task);
  const weights = request.model ?? request.reference;
  const side = weights ? await locateSide(weights, task) : null;
  const model = side?.kind === 'model' ? await openModel(side.path, task) : undefined;
  const proposal = await proposeNameMap(await locate(candidate.path), { model, prompt: request.prompt }, task);
  if (proposal) return proposal;
  throw new FaultlineError(
    'not-a-dump',
    `${candidate.name} needs no name map. One is for .npy, .npz or safetensors dumps with your own tensor names.`,
  );
}
